package lifecycle

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/shim/decide"
	"github.com/crishim/crishim/internal/shim/inflight"
	"github.com/crishim/crishim/internal/shim/wire"
	"github.com/crishim/crishim/pkg/proxy"
)

// The kubelet takes a postStart hook whose call dies with the shim for failed, and
// ends the container. It tries that once, and at once. The next shim fails those calls
// as if it were not up yet, so the container runs on, as it does when a kubelet dies.

// hookGap covers the kubelet's step from a start to its hook, and a reply's way to the kubelet.
const hookGap = 2 * time.Second

// Field numbers in ExecSync's request and response.
const execTimeoutField, execExitCodeField = 3, 3

var errHookWasLost = status.Error(codes.Unavailable, "crishim was restarted just after this container had started, and may have lost the result of its postStart hook")

// hookNotes holds, by container, what ends the note of a start that a hook may still follow.
type hookNotes struct {
	mu      sync.Mutex
	waiting map[string]func()
}

func (h *hookNotes) expect(id string, end func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == nil {
		h.waiting = map[string]func(){}
	}
	h.waiting[id] = end
	time.AfterFunc(hookGap, func() {
		if end := h.take(id); end != nil {
			end()
		}
	})
}

func (h *hookNotes) take(id string) (end func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	end = h.waiting[id]
	delete(h.waiting, id)
	return end
}

// expectHook begins the note before the kubelet hears of the start, since the hook's call may die unseen.
func (w *Writer) expectHook(id string) {
	w.hooks.expect(id, w.InFlight.Begin(inflight.PostStart, id, time.Now()))
}

// ExecInRealContainer is the hook for ExecSync.
func (w *Writer) ExecInRealContainer(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
	// Probes have a timeout, and hooks have none.
	if wire.Varint(request, execTimeoutField) != 0 {
		return w.Exits.Execs.ExecSync(ctx, request, forward)
	}
	id := wire.ID(request)
	end := w.hooks.take(id)
	if note, lost := w.lostHook(id); lost {
		if w.isPreStopHook(ctx, request) {
			return proxy.Message{}, errHookWasLost
		}
		// The hook was not lost: here it is.
		end = func() { w.InFlight.Forget(note) }
	}
	reply, err := w.Exits.Execs.ExecSync(ctx, request, forward)
	switch {
	case end == nil:
	case err != nil || wire.Varint(reply.Bytes(), execExitCodeField) != 0:
		end()
	default:
		time.AfterFunc(hookGap, end)
	}
	return reply, err
}

func (w *Writer) isPreStopHook(ctx context.Context, encoded []byte) bool {
	var request cri.ExecSyncRequest
	if proto.Unmarshal(encoded, &request) != nil {
		return false
	}
	reply, _ := w.Upstream.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: request.GetContainerId()})
	return decide.IsPreStopHook(reply.GetStatus(), request.GetCmd())
}

// refuseStopForLostHook fails one stop. If that was for another cause, the kubelet asks
// again, and StopRealSandbox keeps it from killing the container meanwhile.
func (w *Writer) refuseStopForLostHook(id string) error {
	note, lost := w.lostHook(id)
	if !lost {
		return nil
	}
	w.InFlight.Forget(note)
	return errHookWasLost
}

func (w *Writer) lostHook(id string) (note inflight.Call, lost bool) {
	if w.AfterCrash && time.Since(w.startedAt) < kubeletTimeout {
		note, lost = w.InFlight.Orphans(inflight.PostStart)[id]
	}
	return note, lost
}
