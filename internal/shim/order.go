package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/internal/sysctl"
	"github.com/crishim/crishim/pkg/proxy"
)

// deferredAnnotation holds the sysctls that the shim writes after runc. It is
// kept on the sandbox, so the two cannot be parted by a crash or a lost state
// directory. Kubernetes allows no colon in a key, so a pod cannot forge it to
// get past the kubelet's list of allowed sysctls.
const deferredAnnotation = "crishim:deferred-sysctls"

// cleanUpLimit bounds work that must go on after the client has gone.
const cleanUpLimit = 30 * time.Second

// runInOrder runs a sandbox. runc writes sysctls in random order, so those that
// depend on others are kept from it and written afterwards.
func (s *Shim) runInOrder(ctx context.Context, who subject, request []byte, deferred []sysctl.Setting, forward proxy.Forward) (proxy.Message, error) {
	if len(deferred) == 0 {
		return s.attempt(ctx, who, request, forward)
	}
	keys := make([]string, len(deferred))
	for i, setting := range deferred {
		keys[i] = setting.Key
	}
	decision := who.decision(s.Now(), telemetry.Reorder)
	decision.Message = "these sysctls depend on others and are written last: " + strings.Join(keys, ", ")
	s.Journal.Record(decision)
	if !who.enforcing() {
		return forward(ctx, request)
	}
	reordered, err := withDeferred(request, deferred)
	if err == nil {
		var reply proxy.Message
		if reply, err = s.attempt(ctx, who, reordered, forward); err != nil {
			return reply, err
		}
		if err = s.completeSysctls(ctx, idIn(reply.Bytes())); err == nil {
			return reply, nil
		}
	}
	s.Journal.FailedOpen(stepSysctl, err)
	return s.attempt(ctx, who, request, forward)
}

func withDeferred(encoded []byte, deferred []sysctl.Setting) ([]byte, error) {
	var request cri.RunPodSandboxRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	note, err := json.Marshal(deferred)
	if err != nil {
		return nil, err
	}
	for _, setting := range deferred {
		delete(request.GetConfig().GetLinux().GetSysctls(), setting.Key)
	}
	annotate(&request.GetConfig().Annotations, deferredAnnotation, string(note))
	return proto.Marshal(&request)
}

// completeSysctls makes sure that a sandbox has its deferred sysctls, or else
// is gone. It runs again before a pod's first container and when the shim
// starts, because a crash may have come between runc and the shim's part.
func (s *Shim) completeSysctls(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()
	runtime := s.Upstream.Runtime
	sandbox, err := runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id})
	if err != nil {
		return err
	}
	note, deferred := sandbox.GetStatus().GetAnnotations()[deferredAnnotation]
	if !deferred || sandbox.GetStatus().GetState() != cri.PodSandboxState_SANDBOX_READY {
		return nil
	}
	// One at a time, so that no container is made between the look and the write.
	s.completing.Lock()
	defer s.completing.Unlock()
	containers, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{PodSandboxId: id}})
	if err != nil || len(containers.GetContainers()) > 0 {
		// A container proves that it was done, and may have set other values since.
		return err
	}
	_, err = ask(ctx, s, stepSysctl, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.applyDeferred(ctx, id, note)
	})
	if err == nil {
		return nil
	}
	_, stopErr := runtime.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: id})
	_, removeErr := runtime.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: id})
	return status.Errorf(codes.Aborted, "crishim could not write the sandbox's remaining sysctls, and gave it up: %v", errors.Join(err, stopErr, removeErr))
}

func (s *Shim) applyDeferred(ctx context.Context, id, note string) error {
	sandbox, err := s.Upstream.Runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id, Verbose: true})
	if err != nil {
		return err
	}
	var settings []sysctl.Setting
	var info struct {
		Spec struct {
			Linux struct {
				Namespaces []specs.LinuxNamespace `json:"namespaces"`
			} `json:"linux"`
		} `json:"runtimeSpec"`
	}
	if err := errors.Join(json.Unmarshal([]byte(note), &settings), json.Unmarshal([]byte(sandbox.GetInfo()["info"]), &info)); err != nil {
		return fmt.Errorf("read the sandbox's status: %w", err)
	}
	for _, namespace := range info.Spec.Linux.Namespaces {
		if namespace.Type == specs.NetworkNamespace && namespace.Path != "" {
			return s.Rules.ApplySysctls(namespace.Path, settings)
		}
	}
	return errors.New("containerd does not tell the sandbox's network namespace")
}
