package shim

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/internal/store/standin"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/proxy"
)

// errReplaced fails a container whose request was built for the stand-in, with
// no pod IP and no hosts file.
var errReplaced = status.Error(codes.Aborted, "the pod's sandbox has been replaced; the container starts in the new one")

// createInStandIn makes a container in a stand-in sandbox. The kubelet never
// asks for another sandbox while this one is ready, so a restart of a container
// is the moment to try for a real one, paced by the kubelet's own back-off.
func (s *Shim) createInStandIn(ctx context.Context, who subject, request *cri.CreateContainerRequest, sandbox standin.Sandbox) (proxy.Message, error) {
	if sandbox.Stopped {
		return proxy.Message{}, errReplaced
	}
	request.PodSandboxId = sandbox.ID
	attempt := request.GetConfig().GetMetadata().GetAttempt()
	// A node may have been mended while the image was being pulled.
	mayHavePassed := attempt > sandbox.RetriedAt || sandbox.Diagnosis.Class != crierrors.ClassSpec
	verdict := &failure{diagnosis: sandbox.Diagnosis, terminal: true, err: status.Error(codes.FailedPrecondition, sandbox.Diagnosis.String())}
	if mayHavePassed || !who.enforcing() || !who.policy.Reports(sandbox.Diagnosis) {
		if verdict = s.replaceSandbox(ctx, who, request.GetSandboxConfig(), sandbox); verdict == nil {
			return proxy.Message{}, errReplaced
		}
		if verdict.terminal {
			s.updateSandbox(sandbox.ID, func(sandbox *standin.Sandbox) {
				sandbox.RetriedAt, sandbox.Diagnosis = max(sandbox.RetriedAt, attempt), verdict.diagnosis
			})
		}
	}
	verdict.predicted = false
	return s.conclude(who, verdict, func() (proxy.Message, error) { return s.standInContainer(ctx, request, verdict.diagnosis) }, nil)
}

// replaceSandbox runs the pod's next sandbox for real. The kubelet adopts the
// newest ready sandbox under every restart policy.
func (s *Shim) replaceSandbox(ctx context.Context, who subject, config *cri.PodSandboxConfig, standIn standin.Sandbox) *failure {
	if config.GetMetadata() == nil {
		return &failure{err: status.Error(codes.InvalidArgument, "the request has no sandbox config")}
	}
	who.container, who.sandboxID = "", ""
	request := &cri.RunPodSandboxRequest{Config: proto.CloneOf(config), RuntimeHandler: standIn.Handler}
	request.Config.Metadata.Attempt = standIn.Attempt + 1
	encoded, err := proto.Marshal(request)
	if err != nil {
		return &failure{err: err}
	}
	reply, failed := s.makeSandbox(ctx, who, request, encoded, s.runSandboxUpstream)
	if failed != nil && failed.predicted && !who.enforcing() {
		if reply, err = s.runSandboxUpstream(ctx, encoded); err != nil {
			return &failure{err: err}
		}
	} else if failed != nil {
		return failed
	}
	if !s.markStopped(ctx, standIn.ID) {
		// The pod was stopped meanwhile. If this fails, the kubelet stops what it lists.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
		defer cancel()
		_, _ = s.Upstream.Runtime.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: idIn(reply.Bytes())})
		return nil
	}
	decision := who.decision(s.Now(), telemetry.Recover)
	decision.Message = "the cause of " + string(standIn.Diagnosis.Reason) + " is gone, and the pod has a real sandbox"
	s.Journal.Record(decision)
	// With evented PLEG the last event is what the kubelet believes.
	realID := idIn(reply.Bytes())
	s.announce(ctx, cri.ContainerEventType_CONTAINER_STARTED_EVENT, realID, realID)
	return nil
}

// runSandboxUpstream is a proxy.Forward for a call that no client made.
func (s *Shim) runSandboxUpstream(ctx context.Context, encoded []byte) (proxy.Message, error) {
	var request cri.RunPodSandboxRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return proxy.Message{}, err
	}
	reply, err := s.Upstream.Runtime.RunPodSandbox(ctx, &request)
	if err != nil {
		return proxy.Message{}, err
	}
	return answer(reply)
}
