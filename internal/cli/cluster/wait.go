package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crishim/crishim/internal/cli/explain"
	"github.com/crishim/crishim/pkg/errors"
)

const (
	// confirm is how long a lasting fault must be seen, since a status may lag behind a repair.
	confirm = 2 * time.Second
	// forget is how long a fault may be out of sight and still be the same, as while a container restarts.
	forget = 15 * time.Second
	// outage is how long the API server may fail, once it has answered.
	outage = 2 * time.Minute
)

// Waiter waits for workloads.
type Waiter struct {
	// Grace bounds a doubtful fault, StuckAfter any other, and Timeout the whole wait. The last two may be zero, for never.
	Grace, StuckAfter, Timeout time.Duration
	// Progress is told of each change in a target's state.
	Progress func(Target, string)
}

// Outcome is the end of a wait.
type Outcome struct {
	Ready bool `json:"ready"`
	// Ended says, if not all are ready, why the wait has ended.
	Ended    string    `json:"ended,omitempty"`
	Findings []Finding `json:"findings"`
}

// sighting is one look at a target.
type sighting struct {
	progress
	findings []Finding
}

// watch is what is remembered of a target between looks.
type watch struct {
	Target
	sighting
	told      string
	best      int
	began     time.Time
	looked    time.Time
	doneTwice bool
	// seen has each fault since the target last got on, and any fault under the empty key.
	seen map[string]*span
}

type span struct{ first, last time.Time }

// Wait returns when all targets are ready or complete, or one of them will not be.
func (w Waiter) Wait(ctx context.Context, c *Client, targets []Target) (Outcome, error) {
	began := time.Now()
	var watches []*watch
	for _, target := range targets {
		if target.Resource.becomesReady() {
			watches = append(watches, &watch{Target: target, best: math.MinInt, began: began})
		} else {
			w.Progress(target, "passed over: this kind does not become ready")
		}
	}
	if w.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.Timeout)
		defer cancel()
	}
	var answered time.Time
	for {
		ended, err := w.round(ctx, newSnapshot(c), watches)
		watches = slices.DeleteFunc(watches, func(t *watch) bool { return t.doneTwice })
		switch {
		case ended != "":
			return outcome(ended, watches), nil
		case len(watches) == 0:
			return Outcome{Ready: true, Findings: []Finding{}}, nil
		case ctx.Err() != nil && !answered.IsZero():
			return outcome(fmt.Sprintf("%s is not ready after --timeout %s", watches[0], w.Timeout), watches), nil
		case err == nil:
			answered = time.Now()
		case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || time.Since(answered) > outage:
			return Outcome{}, err
		}
		// A long wait asks less often.
		select {
		case <-ctx.Done():
		case <-time.After(min(max(time.Since(began)/30, time.Second), 5*time.Second)):
		}
	}
}

func outcome(ended string, watches []*watch) Outcome {
	result := Outcome{Ended: ended, Findings: []Finding{}}
	for _, t := range watches {
		result.Findings = append(result.Findings, t.findings...)
	}
	for i := range result.Findings {
		// The wait is over, so what was only slow now gets its advice.
		result.Findings[i].Starting = result.Findings[i].Starting && slices.ContainsFunc(result.Findings, func(f Finding) bool { return f.Outlook > explain.MayPass })
	}
	return result
}

func (w Waiter) round(ctx context.Context, s *snapshot, watches []*watch) (ended string, err error) {
	for _, t := range watches {
		seen, err := s.look(ctx, t.Target)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return ended, err
		}
		if why := w.judge(t, seen, time.Now()); ended == "" {
			ended = why
		}
	}
	return ended, nil
}

// judge takes in a sighting, and says why to give up, if it is time to.
func (w Waiter) judge(t *watch, seen sighting, now time.Time) string {
	if seen.silent && len(seen.findings) <= 1 && now.Sub(t.began) >= w.Grace && !slices.ContainsFunc(seen.findings, func(f Finding) bool { return len(f.Pods) > 0 }) {
		seen = sighting{progress: progress{text: "passed over: it reports no readiness", done: true}}
	}
	// A program that ends at once is ready for a moment.
	t.doneTwice, t.sighting = seen.done && t.done, seen
	if seen.done && !t.doneTwice {
		return ""
	}
	text := seen.text
	if len(seen.findings) > 0 {
		text += seen.findings[0].brief()
	}
	if text != t.told {
		t.told = text
		w.Progress(t.Target, text)
	}
	if t.seen == nil || (!seen.stale && seen.steps > t.best) {
		t.seen = map[string]*span{}
	}
	if !seen.stale {
		t.best = max(t.best, seen.steps)
	}
	// On a slow server two looks may be far apart, with the fault in both.
	previous := t.looked
	t.looked = now
	lasted := func(key string) time.Duration {
		if known := t.seen[key]; known == nil || previous.Sub(known.last) > forget {
			t.seen[key] = &span{first: now}
		}
		t.seen[key].last = now
		return now.Sub(t.seen[key].first)
	}
	for _, f := range seen.findings {
		switch fault := lasted(fmt.Sprint(f.Container, f.Reason, f.Outlook)); {
		case f.Outlook == explain.Lasts && fault >= confirm:
			return fmt.Sprintf("%s has a fault that will not pass", t)
		case f.Outlook == explain.Doubtful && fault >= w.Grace:
			return fmt.Sprintf("%s has had a fault for longer than --grace %s", t, w.Grace)
		case w.StuckAfter > 0 && lasted("") >= w.StuckAfter:
			return fmt.Sprintf("%s has been stuck for longer than --stuck-after %s", t, w.StuckAfter)
		}
	}
	return ""
}

// brief is what a line of progress says of a finding. One that ends the wait at once is about to be shown whole.
func (f Finding) brief() string {
	cause, _ := f.Parts()
	switch {
	case f.Starting && f.Class == errors.ClassUnknown:
		return ""
	case f.Starting:
		return "; " + cause
	case f.Outlook == explain.Lasts:
		return "; " + string(f.Reason)
	}
	return "; " + string(f.Reason) + ": " + cause
}

// look reads a target, and its pods if it is not done. The worst finding comes first.
func (s *snapshot) look(ctx context.Context, t Target) (sighting, error) {
	o, p, err := s.readTarget(ctx, t)
	if err != nil {
		return sighting{}, err
	}
	var found findings
	var state progress
	if p != nil {
		state = progress{text: "not ready", done: p.fine()}
		if state.done {
			state.text = map[bool]string{false: "ready", true: "complete"}[p.Status.Phase == "Succeeded"]
		}
		for _, problem := range s.examinePod(ctx, p) {
			if p.Status.Phase == "Failed" {
				problem.Outlook = explain.Lasts
			}
			found.add(t.String(), problem)
		}
	} else if state = o.progress(); !state.done {
		for _, problem := range s.obstacles(ctx, o, state) {
			found.add(t.String(), problem)
		}
	}
	slices.SortStableFunc(found.list, func(a, b Finding) int { return cmp.Compare(b.Outlook, a.Outlook) })
	return sighting{state, found.list}, nil
}

// obstacles are what keeps a workload from being done. A Job whose pods run has none.
func (s *snapshot) obstacles(ctx context.Context, o *object, state progress) (problems []explain.Problem) {
	var pods podSet
	if !state.stale {
		s.readable(Pods, s.podsOf(ctx, o, pods.add))
	}
	for _, p := range pods.troubled {
		if superseded(p, pods.newestStarted) && state.failed == nil {
			continue
		}
		current := o.isCurrent(p, s.owners(ctx, p.meta))
		for _, problem := range s.examinePod(ctx, p) {
			switch {
			case state.failed != nil && !problem.Idle:
				problem.Outlook = explain.Lasts
			case o.resource.is(jobs) && problem.Idle && p.Status.Phase == "Running":
				continue
			case !current:
				problem.Answer = problem.Reworded("The pod may be of an earlier template. "+problem.Cause, problem.Fix).With(explain.MayPass)
			case o.resource.is(jobs) && mayRetry(p, problem):
				problem.Outlook = explain.MayPass
			}
			problems = append(problems, problem)
		}
	}
	problems = append(problems, s.examineWorkload(ctx, o, state)...)
	if len(problems) == 0 && o.status.Active == 0 && (pods.count == 0 || !o.resource.is(jobs)) && o.status.Phase != "Running" {
		problems = append(problems, o.unexplained(state))
	}
	return problems
}

// mayRetry leaves it to a Job's own limits whether another attempt is worth it,
// unless that is known to end in the same way.
func mayRetry(p *pod, problem explain.Problem) bool {
	ran := p.Status.Phase == "Failed" || problem.Reason == explain.Exited || problem.Reason == "OOMKilled"
	return ran && (problem.Outlook != explain.Lasts || problem.Class != errors.ClassSpec)
}
