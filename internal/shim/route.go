package shim

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/shim/wire"
	"github.com/crishim/crishim/internal/store/standin"
	"github.com/crishim/crishim/pkg/proxy"
)

// answerFor answers a call about a stand-in.
type answerFor[R any] func(context.Context, R) (proxy.Message, error)

// route sends a call to the stand-in that it names, or else to the hook for real
// ones, or else straight to containerd.
func route[R any](find func(context.Context, string) (R, bool)) func(standIn answerFor[R], otherwise proxy.UnaryHook) proxy.UnaryHook {
	return func(standIn answerFor[R], otherwise proxy.UnaryHook) proxy.UnaryHook {
		return func(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
			if record, ok := find(ctx, wire.ID(request)); ok {
				return standIn(ctx, record)
			}
			if otherwise != nil {
				return otherwise(ctx, request, forward)
			}
			return forward(ctx, request)
		}
	}
}

// The answers that a stand-in's record alone gives.

func sandboxStats(_ context.Context, sandbox standin.Sandbox) (proxy.Message, error) {
	return wire.Reply(&cri.PodSandboxStatsResponse{Stats: sandbox.Stats()})
}

func containerStatus(_ context.Context, container standin.Container) (proxy.Message, error) {
	return wire.Reply(&cri.ContainerStatusResponse{Status: container.Status()})
}

func containerStats(_ context.Context, container standin.Container) (proxy.Message, error) {
	return wire.Reply(&cri.ContainerStatsResponse{Stats: container.Stats()})
}

// failStart makes the kubelet emit a Warning event with the message, and skip
// its "Started" event and the postStart hook.
func failStart(_ context.Context, container standin.Container) (proxy.Message, error) {
	return proxy.Message{}, status.Error(codes.FailedPrecondition, container.Diagnosis.String())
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
