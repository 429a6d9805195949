package shim

import (
	"context"
	"encoding/json"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/sysctl"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/translate"
)

// fitSpec translates the OCI spec of a container that has just been created,
// which catches what a base runtime spec adds. The pod's author did not ask for
// those options, so they are dropped even where the pod's own are rejected.
func (s *Shim) fitSpec(ctx context.Context, who subject, where target, sandbox *cri.PodSandboxConfig, id string) *failure {
	if !who.policy.RewriteOCISpec || !where.known {
		return nil
	}
	type fitted struct {
		spec   []byte
		result translate.Result
	}
	done, err := ask(ctx, s, stepOCISpec, func(ctx context.Context) (fitted, error) {
		container, err := s.Upstream.Container(ctx, id)
		if err != nil {
			return fitted{}, err
		}
		spec, result, err := translate.Spec(container.GetSpec().GetValue(), where.node)
		if err == nil && result.Refusal == nil && len(result.Edits) > 0 && who.enforcing() {
			err = s.Upstream.ReplaceSpec(ctx, container, spec)
		}
		return fitted{spec, result}, err
	})
	if err != nil {
		return nil
	}
	refusal := done.result.Refusal
	if refusal == nil {
		s.recordDropped(who, done.result)
		refusal = s.judgeSpecSysctls(ctx, done.spec, sandbox, where.handler)
	}
	if refusal == nil || !who.policy.Reports(*refusal) {
		return nil
	}
	if !who.enforcing() {
		s.record(who, s.refuse(who, *refusal).action(), *refusal)
		return nil
	}
	if _, err := s.Upstream.Runtime.RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: id}); err != nil {
		s.Journal.FailedOpen(stepOCISpec, err)
		return nil
	}
	return s.refuse(who, *refusal)
}

// judgeSpecSysctls tries a container's own sysctls on top of its pod's.
func (s *Shim) judgeSpecSysctls(ctx context.Context, spec []byte, sandbox *cri.PodSandboxConfig, handler string) *crierrors.Diagnosis {
	var parsed struct {
		Linux struct {
			Sysctl map[string]string `json:"sysctl"`
		} `json:"linux"`
	}
	if json.Unmarshal(spec, &parsed) != nil || len(parsed.Linux.Sysctl) == 0 {
		return nil
	}
	together := map[string]string{}
	for _, sysctls := range []map[string]string{sandbox.GetLinux().GetSysctls(), parsed.Linux.Sysctl} {
		for key, value := range sysctls {
			together[sysctl.Normalize(key)] = value
		}
	}
	merged := &cri.PodSandboxConfig{Linux: &cri.LinuxPodSandboxConfig{
		Sysctls: together, SecurityContext: sandbox.GetLinux().GetSecurityContext(),
	}}
	refusal := s.judgeSysctls(ctx, merged, handler).Refusal
	if refusal != nil {
		// CRI has no sysctls for a container, so these come from the node.
		refusal.Class = crierrors.ClassNode
		refusal.Fix = "Correct linux.sysctl in the base_runtime_spec of containerd's runtime handler."
	}
	return refusal
}
