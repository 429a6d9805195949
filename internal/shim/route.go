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

// idIn reads the id that every request about one sandbox or container, and
// every reply that makes one, has as its first field.
func idIn(message []byte) string { return string(wire.Bytes(message, 1)) }

// answerFor answers a call about a stand-in.
type answerFor[R any] func(context.Context, R) (proxy.Message, error)

// bySandbox and byContainer send a call to the stand-in that it names, or else
// to the hook for real ones, or else straight to containerd.
func (s *Shim) bySandbox(standIn answerFor[standin.Sandbox], otherwise proxy.UnaryHook) proxy.UnaryHook {
	return route(s.findSandbox, standIn, otherwise)
}

func (s *Shim) byContainer(standIn answerFor[standin.Container], otherwise proxy.UnaryHook) proxy.UnaryHook {
	return route(s.findContainer, standIn, otherwise)
}

func route[R any](find func(context.Context, string) (R, bool), standIn answerFor[R], otherwise proxy.UnaryHook) proxy.UnaryHook {
	return func(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
		if record, ok := find(ctx, idIn(request)); ok {
			return standIn(ctx, record)
		}
		if otherwise != nil {
			return otherwise(ctx, request, forward)
		}
		return forward(ctx, request)
	}
}

// findSandbox and findContainer take a prefix for a stand-in's only if it means
// nothing to containerd.
func (s *Shim) findSandbox(ctx context.Context, id string) (standin.Sandbox, bool) {
	sandbox, ok := s.standIns.Sandbox(id)
	if ok && sandbox.ID != id {
		_, err := s.Upstream.Runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id})
		ok = status.Code(err) == codes.NotFound
	}
	return sandbox, ok
}

func (s *Shim) findContainer(ctx context.Context, id string) (standin.Container, bool) {
	container, ok := s.standIns.Container(id)
	if ok && container.ID != id {
		_, err := s.Upstream.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: id})
		ok = status.Code(err) == codes.NotFound
	}
	return container, ok
}
