package shim

import (
	"context"
	"slices"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/daemon/config"
	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/pkg/translate"
)

// target is where a pod's containers will run.
type target struct {
	node    translate.Node
	handler string
	// known is false if nothing may be changed, for want of knowing better.
	known bool
}

func (s *Shim) handlerTarget(ctx context.Context, handlerName string) target {
	where := target{node: translate.Node{OS: s.OS}, handler: handlerName, known: true}
	if s.OS != translate.Windows {
		return where
	}
	settings, err := ask(ctx, s, stepSettings, s.Upstream.Settings)
	handler, _ := settings.Handler(handlerName)
	where.node.LinuxGuest = handler.RunsLinuxGuests()
	// A Windows node's default handler runs Windows. Another one may not.
	where.known = err == nil || handlerName == ""
	return where
}

// containerTarget asks for the sandbox's handler, which CreateContainer lacks.
func (s *Shim) containerTarget(ctx context.Context, who subject) target {
	if s.OS != translate.Windows && !who.policy.RewriteOCISpec {
		return target{}
	}
	sandbox, err := ask(ctx, s, stepSettings, func(ctx context.Context) (*cri.PodSandboxStatusResponse, error) {
		return s.Upstream.Runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: who.sandboxID})
	})
	if err != nil {
		return target{}
	}
	return s.handlerTarget(ctx, sandbox.GetStatus().GetRuntimeHandler())
}

// fitSandbox translates a request in place, and returns the bytes to forward.
func (s *Shim) fitSandbox(ctx context.Context, who subject, request *cri.RunPodSandboxRequest, encoded []byte) ([]byte, *failure) {
	where := s.handlerTarget(ctx, request.GetRuntimeHandler())
	if !where.known || request.GetConfig() == nil {
		return encoded, nil
	}
	result := translate.Sandbox(request.GetConfig(), where.node)
	if apply, refused := s.weigh(who, result); !apply {
		return encoded, refused
	}
	annotate(&request.GetConfig().Annotations, translate.DroppedAnnotation, result.Annotation())
	return s.encodeOr(request, encoded), nil
}

// fitContainer is fitSandbox for a container and its copy of the sandbox's config.
func (s *Shim) fitContainer(who subject, where target, request *cri.CreateContainerRequest, encoded []byte) ([]byte, *failure) {
	if !where.known || request.GetConfig() == nil {
		return encoded, nil
	}
	result := translate.Container(request.GetConfig(), where.node)
	apply, refused := s.weigh(who, result)
	if refused != nil || result.Refusal != nil || !who.enforcing() {
		return encoded, refused
	}
	annotate(&request.GetConfig().Annotations, translate.DroppedAnnotation, result.Annotation())
	if sandbox := request.GetSandboxConfig(); sandbox != nil {
		// These edits were weighed and recorded when the sandbox was made.
		again := translate.Sandbox(sandbox, where.node)
		annotate(&sandbox.Annotations, translate.DroppedAnnotation, again.Annotation())
		apply = apply || len(again.Edits) > 0
	}
	if !apply {
		return encoded, nil
	}
	return s.encodeOr(request, encoded), nil
}

// weigh holds a translation against the policy, and records what it drops.
func (s *Shim) weigh(who subject, result translate.Result) (apply bool, refused *failure) {
	refusal := result.Refusal
	if refusal == nil && who.policy.UnsupportedOptions == config.Reject {
		refusal = result.Rejection()
	}
	if refusal != nil && who.policy.Reports(*refusal) {
		return false, s.refuse(who, *refusal)
	}
	if result.Refusal != nil {
		// With its reason switched off, what cannot be dropped is left to containerd.
		return false, nil
	}
	s.recordDropped(who, result)
	return len(result.Edits) > 0 && who.enforcing(), nil
}

func (s *Shim) recordDropped(who subject, result translate.Result) {
	decision := who.decision(s.Now(), telemetry.Drop)
	decision.Dropped = slices.DeleteFunc(slices.Clone(result.Edits), func(edit translate.Edit) bool { return edit.KubeletDefault })
	if len(decision.Dropped) > 0 {
		s.Journal.Record(decision)
	} else if len(result.Edits) > 0 {
		s.Log.Debug("dropped the kubelet's own defaults", "namespace", who.pod.Namespace, "pod", who.pod.Name, "dropped", result.Edits)
	}
}

func annotate(annotations *map[string]string, key, value string) {
	if value == "" {
		return
	}
	if *annotations == nil {
		*annotations = map[string]string{}
	}
	(*annotations)[key] = value
}
