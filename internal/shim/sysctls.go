package shim

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/sysctl"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/translate"
)

// judgeSysctls tries a pod's sysctls on this kernel. The verdict is empty for a
// pod that has none, or that this kernel cannot speak for.
func (s *Shim) judgeSysctls(ctx context.Context, sandbox *cri.PodSandboxConfig, handler string) sysctl.Result {
	if len(sandbox.GetLinux().GetSysctls()) == 0 {
		return sysctl.Result{}
	}
	verdict, err := ask(ctx, s, stepSysctl, func(ctx context.Context) (sysctl.Result, error) {
		pod, onThisKernel, err := s.sysctlPod(ctx, sandbox, handler)
		if !onThisKernel {
			return sysctl.Result{}, err
		}
		return s.Rules.JudgeSysctls(ctx, pod)
	})
	if err != nil {
		return sysctl.Result{}
	}
	return verdict
}

// explainSysctls diagnoses a real attempt that failed over a sysctl, which may
// be one of containerd's own.
func (s *Shim) explainSysctls(ctx context.Context, request *cri.RunPodSandboxRequest, text string) crierrors.Diagnosis {
	diagnosis, _ := ask(ctx, s, stepSysctl, func(ctx context.Context) (crierrors.Diagnosis, error) {
		pod, onThisKernel, err := s.sysctlPod(ctx, request.GetConfig(), request.GetRuntimeHandler())
		if !onThisKernel {
			return crierrors.Diagnosis{}, err
		}
		if diagnosis, ok := s.Rules.ExplainSysctls(ctx, pod, text); ok {
			return diagnosis, nil
		}
		return crierrors.Diagnosis{}, nil
	})
	return diagnosis
}

func (s *Shim) sysctlPod(ctx context.Context, sandbox *cri.PodSandboxConfig, handlerName string) (pod sysctl.Pod, onThisKernel bool, err error) {
	if s.OS != translate.Linux {
		return pod, false, nil
	}
	settings, err := s.Upstream.Settings(ctx)
	if err != nil {
		return pod, false, err
	}
	handler, _ := settings.Handler(handlerName)
	namespaces := sandbox.GetLinux().GetSecurityContext().GetNamespaceOptions()
	userns := namespaces.GetUsernsOptions()
	return sysctl.Pod{
		Sysctls:           sandbox.GetLinux().GetSysctls(),
		HostNetwork:       namespaces.GetNetwork() == cri.NamespaceMode_NODE,
		HostIPC:           namespaces.GetIpc() == cri.NamespaceMode_NODE,
		UserNamespace:     userns != nil && userns.GetMode() == cri.NamespaceMode_POD,
		UnprivilegedPorts: settings.UnprivilegedPorts,
		UnprivilegedICMP:  settings.UnprivilegedICMP,
	}, handler.SharesHostKernel(), nil
}
