package daemon

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/pkg/proxy"
)

// keptMethods go over the connection that outlives a crash. CreateContainer does
// not: containerd undoes a cancelled one, whereas one that finished unseen would be
// made again and counted as a restart.
var keptMethods = []string{
	cri.RuntimeService_RunPodSandbox_FullMethodName, cri.RuntimeService_StopPodSandbox_FullMethodName, cri.RuntimeService_RemovePodSandbox_FullMethodName,
	cri.RuntimeService_StartContainer_FullMethodName, cri.RuntimeService_StopContainer_FullMethodName, cri.RuntimeService_RemoveContainer_FullMethodName,
	cri.RuntimeService_ExecSync_FullMethodName, cri.RuntimeService_CheckpointContainer_FullMethodName, cri.ImageService_PullImage_FullMethodName,
}

// keptOrPlain uses the plain connection while the kept one waits to dial again. After
// a restart of containerd, a container could otherwise be created and then fail to start.
type keptOrPlain struct {
	*grpc.ClientConn
	plain *grpc.ClientConn
}

func (c keptOrPlain) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if c.GetState() == connectivity.TransientFailure {
		return c.plain.Invoke(ctx, method, request, reply, options...)
	}
	return c.ClientConn.Invoke(ctx, method, request, reply, options...)
}

// longCalls counts the calls that do work, as opposed to those that only ask.
type longCalls struct {
	mu       sync.Mutex
	inFlight int
	lastStep time.Time
}

func (l *longCalls) watch(hooks *proxy.Hooks, kept grpc.ClientConnInterface) {
	hooks.Via = map[string]grpc.ClientConnInterface{}
	for _, method := range keptMethods {
		hooks.Via[method] = kept
	}
	for _, method := range append([]string{cri.RuntimeService_CreateContainer_FullMethodName}, keptMethods...) {
		hook := hooks.Unary[method]
		hooks.Unary[method] = func(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
			l.change(+1, false)
			// Probes never rest on a full node, and none leads to another call.
			defer l.change(-1, method != cri.RuntimeService_ExecSync_FullMethodName)
			return hook(ctx, request, forward)
		}
	}
}

func (l *longCalls) change(by int, isStep bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight += by
	if isStep {
		l.lastStep = time.Now()
	}
}

func (l *longCalls) quiet() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.inFlight == 0 && time.Since(l.lastStep) >= lull
}
