// Package shim holds the proxy's hooks: check and translate a request, forward
// it, diagnose a failure, and answer with a stand-in where the fault is permanent.
package shim

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/crishim/crishim/internal/containerd"
	"github.com/crishim/crishim/internal/daemon/config"
	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/internal/diagnose"
	"github.com/crishim/crishim/internal/shim/singleton"
	"github.com/crishim/crishim/internal/store/exits"
	"github.com/crishim/crishim/internal/store/standin"
	"github.com/crishim/crishim/internal/store/streak"
	"github.com/crishim/crishim/internal/sysctl"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/translate"
)

// Rules is what the shim asks about pods and failures. Each may be slow, fail
// or panic without harm to a pod.
type Rules struct {
	Diagnose       func(context.Context, diagnose.Failure) (crierrors.Diagnosis, error)
	JudgeSysctls   func(context.Context, sysctl.Pod) (sysctl.Result, error)
	ExplainSysctls func(context.Context, sysctl.Pod, string) (crierrors.Diagnosis, bool)
	ApplySysctls   func(netnsPath string, settings []sysctl.Setting) error
	// TimeLimit bounds one question. The kubelet's relist waits for a diagnosis.
	TimeLimit time.Duration
}

// NodeRules are the rules that look at this node.
func NodeRules(client *containerd.Client, nodeOS translate.OS) Rules {
	return Rules{
		Diagnose:       diagnose.New(client, string(nodeOS)).Diagnose,
		JudgeSysctls:   sysctl.Judge,
		ExplainSysctls: sysctl.Explain,
		ApplySysctls:   sysctl.Apply,
		TimeLimit:      5 * time.Second,
	}
}

// Options is all that a Shim depends on.
type Options struct {
	OS       translate.OS
	Upstream *containerd.Client
	StateDir string
	// Policy is asked once for each call, so a reload never splits a decision.
	Policy  func() *config.Policy
	Rules   Rules
	Journal *telemetry.Journal
	Log     *slog.Logger
	// Now stamps records. Nothing is timed by it.
	Now func() time.Time
}

// Shim is safe for concurrent use.
type Shim struct {
	Options

	startedAt  time.Time
	standIns   *standin.Store
	verdicts   *exits.Store
	faults     *streak.Tracker
	singletons *singleton.Gate
	unclaimed  idSet
	events     broadcast
	completing sync.Mutex
	ruleSlots  chan struct{}
	sweepNow   chan struct{}
	draining   chan struct{}
}

// New loads what earlier runs left in the state directory.
func New(options Options) *Shim {
	s := &Shim{
		Options:    options,
		startedAt:  time.Now(),
		standIns:   standin.Open(options.StateDir, options.Log),
		verdicts:   exits.Open(options.StateDir, options.Log),
		faults:     streak.Open(options.StateDir, options.Log),
		singletons: singleton.NewGate(options.Upstream.Runtime),
		ruleSlots:  make(chan struct{}, maxRulesRunning),
		sweepNow:   make(chan struct{}, 1),
		draining:   make(chan struct{}),
	}
	s.recallDecisions()
	return s
}

// StandIns counts the stand-ins.
func (s *Shim) StandIns() (sandboxes, containers int) { return s.standIns.Counts() }

// Drain ends the event streams, which would otherwise hold up a shutdown for
// ever. It is called once.
func (s *Shim) Drain() { close(s.draining) }

// recallDecisions lets crishim status show the verdicts that outlived a restart.
func (s *Shim) recallDecisions() {
	var decisions []telemetry.Decision
	recall := func(at int64, who subject, action telemetry.Action, diagnosis crierrors.Diagnosis) {
		decisions = append(decisions, who.decision(time.Unix(0, at), action).About(diagnosis))
	}
	enforced := &config.Policy{Mode: config.Enforce}
	for _, sandbox := range s.standIns.Sandboxes(anything) {
		recall(sandbox.CreatedAt, subject{pod: sandbox.Pod, policy: enforced}, telemetry.Terminal, sandbox.Diagnosis)
	}
	for _, container := range s.standIns.Containers(anything) {
		recall(container.CreatedAt, subject{pod: container.Pod, container: container.Name, policy: enforced}, telemetry.Terminal, container.Diagnosis)
	}
	for _, verdict := range s.verdicts.All() {
		if verdict.Diagnosis.Known() {
			recall(verdict.DecidedAt, subject{pod: verdict.Pod, container: verdict.Container, policy: s.Policy()}, telemetry.Explain, verdict.Diagnosis)
		}
	}
	slices.SortFunc(decisions, func(a, b telemetry.Decision) int { return cmp.Compare(a.Time.UnixNano(), b.Time.UnixNano()) })
	for _, decision := range decisions[max(len(decisions)-telemetry.MaxDecisions, 0):] {
		s.Journal.Recall(decision)
	}
}

func anything[T any](T) bool { return true }
