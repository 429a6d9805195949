// Package agent brings one node to what the chart's values ask for, in turn with
// the other nodes, and tells the API what the node's shim knows.
//
// It acts only on what it has read from the API, and does nothing when it is stopped.
package agent

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/crishim/crishim/internal/agent/host"
	"github.com/crishim/crishim/internal/agent/marks"
	"github.com/crishim/crishim/internal/daemon/admin"
)

const (
	idleTick = 10 * time.Second
	busyTick = time.Second
)

// Host is the machine under the Node. See host.Machine.
type Host interface {
	Needs(ctx context.Context, job host.Job) (host.Kind, error)
	Start(ctx context.Context, job host.Job) error
	Last(ctx context.Context) (result host.Result, running bool, err error)
	Record(host.Result) error
	Managed() (bool, error)
	Forget() error
	Status(ctx context.Context) (admin.Status, error)
}

// Agent is one node's agent.
type Agent struct {
	API  API
	Host Host
	Log  *slog.Logger
	// Node, Image, Pod and PodUID say where and as what the agent runs.
	Node, Image, Pod, PodUID string

	values watched[configMap]
	node   watched[node]
	served atomic.Pointer[served]

	state   marks.State
	message string
	// status is nil while the shim does not answer.
	status *admin.Status

	revision string
	selected bool
	resumed  bool
	queue    queue
	turn     *turn
	// last is the host's latest job. It is current only if idle is set.
	last      host.Result
	idle      bool
	needs     host.Kind
	nextCheck time.Time

	taint     taintState
	decisions published
}

// FailedError ends the agent once for each failure, which puts the cause into its pod's status.
type FailedError struct{ Message string }

func (e *FailedError) Error() string { return e.Message }

// Run works until the context ends, or returns a FailedError.
func (a *Agent) Run(ctx context.Context) error {
	var watches sync.WaitGroup
	defer watches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wake := make(chan struct{}, 1)
	changed := func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	watches.Go(func() { a.values.follow(ctx, a.API, a.API.configMaps(), settingsName, changed, a.Log) })
	watches.Go(func() { a.node.follow(ctx, a.API, nodesPath, a.Node, changed, a.Log) })
	for retry := time.Second; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-wake:
		case <-time.After(a.pause()):
		}
		err := a.step(ctx)
		if failed, ok := errors.AsType[*FailedError](err); ok {
			return failed
		}
		if err == nil || ctx.Err() != nil {
			retry = time.Second
			continue
		}
		a.Log.Warn("will try again", "error", err)
		sleep(ctx, jitter(retry))
		retry = min(2*retry, time.Minute)
		changed()
	}
}

func (a *Agent) pause() time.Duration {
	if a.resumed && (!a.idle || a.turn != nil) {
		return busyTick
	}
	if wait := time.Until(a.queue.next); wait > 0 {
		return min(wait, idleTick)
	}
	return idleTick
}

func (a *Agent) step(ctx context.Context) error {
	n, values := a.node.get(), a.values.get()
	if n == nil || values == nil {
		return nil
	}
	s, err := values.settings()
	if err != nil {
		return err
	}
	if selected := s.selects(n); s.revision != a.revision || selected != a.selected {
		a.revision, a.selected, a.queue, a.nextCheck = s.revision, selected, queue{}, time.Time{}
	}
	err = a.reconcile(ctx, s, n)
	if a.state == "" {
		return err
	}
	a.status = nil
	if status, err := a.Host.Status(ctx); err == nil {
		a.status = &status
	}
	a.serve(s)
	newFailure := a.state == marks.Failed && n.Metadata.Labels[marks.StateLabel] != string(marks.Failed)
	if markErr := a.markNode(ctx); markErr != nil {
		return errors.Join(err, markErr)
	}
	if newFailure {
		return &FailedError{a.message}
	}
	// Their trouble must not slow the rollout down.
	if err := errors.Join(a.syncTaint(ctx, s.TaintPercent), a.publish(ctx)); err != nil && ctx.Err() == nil {
		a.Log.Warn("cannot tell the API what the shim knows", "error", err)
	}
	return err
}

func (a *Agent) reconcile(ctx context.Context, s *settings, n *node) error {
	if !a.resumed {
		if err := a.resume(ctx); err != nil {
			return err
		}
	}
	if !a.idle {
		last, running, err := a.Host.Last(ctx)
		if err != nil || running {
			return err
		}
		a.last, a.idle, a.nextCheck = last, true, time.Time{}
	}
	if a.turn != nil {
		if err := a.endTurn(ctx, n); err != nil || a.turn != nil {
			return err
		}
	}
	switch {
	case a.last.Error != "" && a.last.Revision == s.revision && (a.last.Kind == host.Remove) != a.selected:
		a.report(marks.Failed, a.last.Error)
		return nil
	case !a.selected:
		return a.leave(ctx, s, n)
	case s.Image != a.Image:
		// These values are for the pod that is about to replace this one.
		a.report(marks.Waiting, "The agent's pod does not run "+s.Image+" yet.")
		return nil
	}
	return a.converge(ctx, s, n)
}

func (a *Agent) converge(ctx context.Context, s *settings, n *node) error {
	job := host.Job{Revision: s.revision, Config: s.config, InstallArgs: s.InstallArgs, SettleTime: s.SettleTime.Duration}
	if time.Now().After(a.nextCheck) {
		needs, err := a.Host.Needs(ctx, job)
		if err != nil {
			return err
		}
		a.needs, a.nextCheck = needs, time.Now().Add(s.CheckInterval.Duration)
	}
	job.Kind = a.needs
	repeated := a.last.Revision == s.revision && a.last.Kind == job.Kind
	switch allowed := a.last.Ended.Add(s.RepairInterval.Duration); {
	case job.Kind == host.Nothing:
		a.queue = queue{}
		a.report(marks.Installed, "")
		return nil
	case repeated && time.Now().Before(allowed):
		a.report(marks.Drifted, "Something has changed crishim's files or the kubelet's. The next repair is at "+allowed.UTC().Format(time.RFC3339)+".")
		return nil
	case job.Kind == host.Configure:
		// A reload restarts nothing, and the way back to observe mode must be quick: it needs no turn.
		return a.start(ctx, job)
	}
	return a.startInTurn(ctx, s, n, job)
}

// leave removes what the agent has installed, and then its marks. An install that it never took over stays.
func (a *Agent) leave(ctx context.Context, s *settings, n *node) error {
	managed, err := a.Host.Managed()
	if err != nil {
		return err
	}
	if managed {
		return a.startInTurn(ctx, s, n, host.Job{Kind: host.Remove, Revision: s.revision})
	}
	if err := a.Host.Forget(); err != nil {
		return err
	}
	a.last, a.status = host.Result{}, nil
	a.report("", "")
	a.serve(s)
	if err := a.syncTaint(ctx, 0); err != nil {
		return err
	}
	return a.markNode(ctx)
}

func (a *Agent) start(ctx context.Context, job host.Job) error {
	a.idle = false
	switch job.Kind {
	case host.Remove:
		a.report(marks.Removing, "")
	case host.Install:
		a.report(marks.Installing, "")
	default:
	}
	a.Log.Info("starting a job", "kind", job.Kind, "revision", job.Revision)
	err := a.Host.Start(ctx, job)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return a.Host.Record(host.Result{Kind: job.Kind, Revision: job.Revision, Turn: job.Turn, Ended: time.Now(), Error: err.Error()})
}

func (a *Agent) report(state marks.State, message string) {
	if state != a.state || message != a.message {
		a.Log.Info("state", "state", state, "message", message)
	}
	a.state, a.message = state, message
}
