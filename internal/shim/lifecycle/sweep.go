package lifecycle

import (
	"context"
	"slices"
	"sync"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/shim/checks"
	"github.com/crishim/crishim/internal/shim/decide"
	"github.com/crishim/crishim/internal/shim/view"
	"github.com/crishim/crishim/internal/store/standin"
	"github.com/crishim/crishim/internal/store/streak"
)

const (
	// SweepInterval is how long a record may outlive what it is about.
	SweepInterval = time.Minute
	// sweepPause spaces sweeps that are asked for, or that have failed.
	sweepPause = time.Second
)

// Run does the shim's housekeeping until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	var clock sync.WaitGroup
	defer clock.Wait()
	clock.Go(func() {
		w.Streaks.Run(ctx, func(ctx context.Context) error {
			_, err := w.Upstream.Runtime.Version(ctx, &cri.VersionRequest{})
			return err
		})
	})
	for {
		if err := w.sweep(ctx); err != nil {
			w.State.Log.Debug("sweep put off", "error", err)
			w.requestSweep()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepPause):
		}
		select {
		case <-ctx.Done():
			return
		case <-w.sweepNow:
		case <-time.After(SweepInterval):
		}
	}
}

func (w *Writer) requestSweep() {
	select {
	case w.sweepNow <- struct{}{}:
	default:
	}
}

// sweep brings the shim's own records up to date with what has happened behind
// its back. It changes nothing in containerd.
func (w *Writer) sweep(ctx context.Context) error {
	defer checks.RecoverAndLog(w.Journal)
	ctx, cancel := context.WithTimeout(ctx, cleanUpLimit)
	defer cancel()
	w.State.Retry()
	w.InFlight.Prune()
	w.linkLogsOfOrphans(ctx)
	if err := w.sweepSandboxes(ctx); err != nil {
		return err
	}
	return w.sweepExits(ctx)
}

// Each sweep reads the records before the list, so that one made meanwhile is not taken for stale.
func (w *Writer) sweepSandboxes(ctx context.Context) error {
	ready := w.StandIns.Sandboxes(func(sandbox standin.Sandbox) bool { return !sandbox.Stopped })
	// If a stand-in sandbox's record was destroyed, its containers still hold
	// the diagnosis, and the kubelet removes them in its own time.
	inReal := w.StandIns.Containers(func(container standin.Container) bool { return !container.InStandIn })
	// A crash can lose the end of a streak, which came with its sandbox's removal.
	failing := slices.DeleteFunc(w.Streaks.All(), func(history streak.Streak) bool {
		_, inStandIn := w.StandIns.Sandbox(history.SandboxID)
		return history.SandboxID == "" || inStandIn
	})
	if len(ready)+len(inReal)+len(failing) == 0 {
		return nil
	}
	sandboxes, err := w.Upstream.Runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return err
	}
	exists, podRuns := map[string]bool{}, map[string]bool{}
	for _, sandbox := range sandboxes.GetItems() {
		exists[sandbox.GetId()] = true
		if view.IsReady(sandbox) {
			podRuns[sandbox.GetLabels()[decide.PodUIDLabel]] = true
		}
	}
	for _, container := range inReal {
		if !exists[container.SandboxID] {
			w.forgetStandIn(container)
		}
	}
	for _, history := range failing {
		if !exists[history.SandboxID] {
			w.Streaks.EndWhere(func(now streak.Streak) bool { return now.SandboxID == history.SandboxID })
		}
	}
	for _, sandbox := range ready {
		if podRuns[sandbox.Pod.UID] {
			w.retire(ctx, sandbox)
		}
	}
	return nil
}

// retire stops a stand-in whose pod has a real sandbox, unless the pod is busy.
func (w *Writer) retire(ctx context.Context, sandbox standin.Sandbox) {
	if unlock, _ := w.pods.tryLock(sandbox.Pod); unlock != nil {
		defer unlock()
		w.markStopped(ctx, sandbox.ID)
	}
}

func (w *Writer) sweepExits(ctx context.Context) error {
	records := w.Exits.Store.All()
	if len(records) == 0 {
		return nil
	}
	containers, err := w.containersIn(ctx, "")
	if err != nil {
		return err
	}
	exists := map[string]bool{}
	for _, container := range containers {
		exists[container.GetId()] = true
	}
	for _, record := range records {
		if !exists[record.ContainerID] {
			w.Exits.Store.Forget(record.ContainerID)
		}
	}
	return nil
}
