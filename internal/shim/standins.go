package shim

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/store/standin"
	"github.com/crishim/crishim/internal/store/streak"
	"github.com/crishim/crishim/pkg/proxy"
)

// sandboxStatus leaves the reply's timestamp zero, as containerd does. Otherwise
// a kubelet with evented PLEG would look for the containers in this reply alone.
func (s *Shim) sandboxStatus(ctx context.Context, sandbox standin.Sandbox) (proxy.Message, error) {
	if !sandbox.Stopped && s.isSuperseded(ctx, sandbox) {
		s.markStopped(ctx, sandbox.ID)
		sandbox.Stopped = true
	}
	return answer(&cri.PodSandboxStatusResponse{Status: sandbox.Status()})
}

// isSuperseded reports whether a pod has got a real sandbox without its stand-in
// being stopped: while the shim was uninstalled, or just before a crash. Shown two
// ready sandboxes, the kubelet would kill the running pod.
func (s *Shim) isSuperseded(ctx context.Context, sandbox standin.Sandbox) bool {
	others, _ := s.realSandboxes(ctx, sandbox.Labels)
	return slices.ContainsFunc(others, func(other *cri.PodSandbox) bool { return other.GetState() == cri.PodSandboxState_SANDBOX_READY })
}

// realSandboxes lists containerd's sandboxes of the kubelet's pod with these labels.
func (s *Shim) realSandboxes(ctx context.Context, labels map[string]string) ([]*cri.PodSandbox, error) {
	reply, err := s.Upstream.Runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{
		Filter: &cri.PodSandboxFilter{LabelSelector: map[string]string{podUIDLabel: labels[podUIDLabel]}},
	})
	return reply.GetItems(), err
}

func sandboxStats(_ context.Context, sandbox standin.Sandbox) (proxy.Message, error) {
	return answer(&cri.PodSandboxStatsResponse{Stats: sandbox.Stats()})
}

func (s *Shim) stopSandbox(ctx context.Context, sandbox standin.Sandbox) (proxy.Message, error) {
	s.markStopped(ctx, sandbox.ID)
	return proxy.Message{}, nil
}

// markStopped reports whether the stand-in was ready until now.
func (s *Shim) markStopped(ctx context.Context, id string) (wasReady bool) {
	s.updateSandbox(id, func(sandbox *standin.Sandbox) { wasReady, sandbox.Stopped = !sandbox.Stopped, true })
	if wasReady {
		s.announce(ctx, cri.ContainerEventType_CONTAINER_STOPPED_EVENT, id, id)
	}
	return wasReady
}

func (s *Shim) updateSandbox(id string, change func(*standin.Sandbox)) {
	if err := s.standIns.UpdateSandbox(id, change); err != nil {
		s.Journal.FailedOpen(stepState, err)
	}
}

func (s *Shim) removeSandbox(_ context.Context, sandbox standin.Sandbox) (proxy.Message, error) {
	s.standIns.RemoveSandbox(sandbox.ID)
	if !s.standIns.Holds(sandbox.Pod) {
		s.faults.End(streak.Target{PodUID: sandbox.Pod.UID})
	}
	sandbox.Stopped = true
	s.publish(cri.ContainerEventType_CONTAINER_DELETED_EVENT, sandbox.ID, sandbox.Status(), nil)
	return proxy.Message{}, nil
}

func containerStatus(_ context.Context, container standin.Container) (proxy.Message, error) {
	return answer(&cri.ContainerStatusResponse{Status: container.Status()})
}

func containerStats(_ context.Context, container standin.Container) (proxy.Message, error) {
	return answer(&cri.ContainerStatsResponse{Stats: container.Stats()})
}

// failStart makes the kubelet emit a Warning event with the message, and skip
// its "Started" event and the postStart hook.
func failStart(_ context.Context, container standin.Container) (proxy.Message, error) {
	return proxy.Message{}, status.Error(codes.FailedPrecondition, container.Diagnosis.String())
}

func (s *Shim) removeContainer(ctx context.Context, container standin.Container) (proxy.Message, error) {
	s.standIns.RemoveContainer(container.ID)
	s.announce(ctx, cri.ContainerEventType_CONTAINER_DELETED_EVENT, container.ID, container.SandboxID)
	return proxy.Message{}, nil
}

func nothingToDo[R any](context.Context, R) (proxy.Message, error) {
	return proxy.Message{}, nil
}

func sandboxNeverRan(_ context.Context, sandbox standin.Sandbox) (proxy.Message, error) {
	return proxy.Message{}, status.Errorf(codes.FailedPrecondition, "the sandbox never ran: %s", sandbox.Diagnosis)
}

func containerNeverRan(_ context.Context, container standin.Container) (proxy.Message, error) {
	return proxy.Message{}, status.Errorf(codes.FailedPrecondition, "the container never ran: %s", container.Diagnosis)
}
