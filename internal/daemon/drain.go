package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/pkg/proxy"
)

const (
	// lull is how long after one step of a pod's start or stop the kubelet's next may still come.
	lull = 300 * time.Millisecond
	// closeLimit bounds the last part of a shutdown, in which no new call is served.
	closeLimit    = 5 * time.Second
	drainInterval = 20 * time.Millisecond
)

// ErrShutdown, as the cause of the end of Run's context, says that the whole
// machine is going down. The shim then waits for no call.
var ErrShutdown = errors.New("the machine is shutting down")

// keptMethods go over the connection that outlives a crash. CreateContainer does
// not: containerd undoes a cancelled one, whereas one that finished unseen would be
// made again and counted as a restart.
var keptMethods = []string{
	cri.RuntimeService_RunPodSandbox_FullMethodName, cri.RuntimeService_StopPodSandbox_FullMethodName, cri.RuntimeService_RemovePodSandbox_FullMethodName,
	cri.RuntimeService_StartContainer_FullMethodName, cri.RuntimeService_StopContainer_FullMethodName, cri.RuntimeService_RemoveContainer_FullMethodName,
	cri.RuntimeService_ExecSync_FullMethodName, cri.RuntimeService_CheckpointContainer_FullMethodName, cri.ImageService_PullImage_FullMethodName,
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

// drain goes on serving, new calls too, until no long call is left. If one is
// still going at the end, the shim leaves as it does in a crash, which cancels nothing.
func (d *daemon) drain(ctx context.Context) {
	d.log.Info("draining")
	d.notify(systemd.SdNotifyStopping)
	limit, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.startup.DrainTimeout)
	defer cancel()
	if errors.Is(context.Cause(ctx), ErrShutdown) {
		cancel()
	}
	if !d.longCalls.quiet() {
		go d.accompanyDrain(limit, cancel)
	}
	for !d.longCalls.quiet() && limit.Err() == nil {
		time.Sleep(drainInterval)
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeLimit)
	defer cancel()
	finished := d.longCalls.quiet() && d.closeServer(closing)
	flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	d.state.Pause(flush)
	if !finished {
		d.log.Warn("leaving calls to containerd to finish")
		return
	}
	d.closeConnections()
	d.releaseLocks()
}

// closeServer refuses new calls, and reports whether the others have ended before ctx.
func (d *daemon) closeServer(ctx context.Context) bool {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		d.shim.EndStreams()
		d.server.Shutdown(context.WithoutCancel(ctx))
	}()
	select {
	case <-closed:
		return true
	case <-ctx.Done():
		return false
	}
}

func (d *daemon) closeConnections() { _, _ = d.kept.Close(), d.conn.Close() }
