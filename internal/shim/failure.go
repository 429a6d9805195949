package shim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/internal/diagnose"
	"github.com/crishim/crishim/internal/store/streak"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/proxy"
)

// failure is a sandbox or container that could not be made.
type failure struct {
	// err is what the client gets unless a stand-in takes its place.
	err       error
	diagnosis crierrors.Diagnosis
	terminal  bool
	// predicted means that containerd was never asked.
	predicted bool
}

func (f *failure) action() telemetry.Action {
	if f.terminal {
		return telemetry.Terminal
	}
	return telemetry.Describe
}

// refuse fails a request that a check has shown cannot work.
func (s *Shim) refuse(who subject, diagnosis crierrors.Diagnosis) *failure {
	refused := s.settle(who, status.Error(codes.InvalidArgument, diagnosis.String()), diagnosis, false)
	refused.predicted = true
	return refused
}

// failed classes an error from containerd.
func (s *Shim) failed(ctx context.Context, who subject, err error, explain func(text string) crierrors.Diagnosis) *failure {
	code := status.Code(err)
	deadline, limited := ctx.Deadline()
	// A client that gives up may cancel the call just before its deadline passes here.
	timedOut := (code == codes.DeadlineExceeded || code == codes.Canceled) && limited && time.Until(deadline) < 2*timeToAnswer
	switch {
	case timedOut:
		return s.settle(who, err, crierrors.Diagnosis{}, true)
	case code == codes.Unavailable || ctx.Err() != nil:
		// containerd is away or the client is: that says nothing about the pod.
		return &failure{err: err}
	}
	diagnosis := explain(status.Convert(err).Message())
	if !who.policy.Reports(diagnosis) {
		diagnosis = crierrors.Diagnosis{}
	}
	return s.settle(who, err, diagnosis, false)
}

// settle decides whether a failure is terminal, from its class and its history.
func (s *Shim) settle(who subject, err error, diagnosis crierrors.Diagnosis, timedOut bool) *failure {
	result := &failure{err: err, diagnosis: diagnosis}
	if who.enforcing() {
		result.err = described(err, diagnosis)
	}
	if !who.ofKubelet {
		return result
	}
	grace, deadline := who.policy.NodeFaultGrace, who.policy.StuckDeadline
	spec, node := diagnosis.Class == crierrors.ClassSpec, diagnosis.Class == crierrors.ClassNode && grace > 0
	if !spec && !node && deadline == 0 {
		s.faults.End(who.target())
		return result
	}
	if spec && diagnosis.Repeats <= 1 {
		result.terminal = true
		return result
	}
	streak, saveErr := s.faults.Failed(streak.Failure{Target: who.target(), SandboxID: who.sandboxID, Reason: diagnosis.Reason, TimedOut: timedOut})
	if saveErr != nil {
		s.Journal.FailedOpen(stepState, saveErr)
	}
	switch {
	case spec && streak.Repeats >= diagnosis.Repeats, node && streak.SameFor >= grace:
		result.terminal = true
	case deadline > 0 && streak.For >= deadline:
		if stuck := deadlineExceeded(deadline, diagnosis, err); who.policy.Reports(stuck) {
			result.diagnosis, result.terminal = stuck, true
		}
	}
	return result
}

func deadlineExceeded(deadline time.Duration, last crierrors.Diagnosis, err error) crierrors.Diagnosis {
	stuck := crierrors.Diagnosis{
		Reason:      crierrors.StartDeadlineExceeded,
		Class:       crierrors.ClassNode,
		Cause:       fmt.Sprintf("every attempt to start has failed for %s, this node's --stuck-deadline.", deadline),
		Fix:         "Look for the cause in containerd's log on the node, then run the pod again.",
		RuntimeSaid: crierrors.Innermost(status.Convert(err).Message()),
	}
	if last.Known() {
		stuck.Cause += fmt.Sprintf(" The last failure was %s: %s", last.Reason, last.Cause)
		stuck.Fix, stuck.RuntimeSaid = last.Fix, last.RuntimeSaid
	}
	return stuck
}

// timeToAnswer is how long before the client's deadline a hung attempt is given up.
const timeToAnswer = 2 * time.Second

// attempt forwards a create call. If attempts have hung until the kubelet gave
// up, and the stuck deadline has passed, it stops early enough to say so.
func (s *Shim) attempt(ctx context.Context, who subject, request []byte, forward proxy.Forward) (proxy.Message, error) {
	deadline, limited := ctx.Deadline()
	if limit := who.policy.StuckDeadline; limit > 0 && limited && who.enforcing() && time.Until(deadline) > 2*timeToAnswer {
		if streak, ok := s.faults.Streak(who.target()); ok && streak.TimedOut && streak.For+time.Until(deadline) >= limit {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, deadline.Add(-timeToAnswer))
			defer cancel()
		}
	}
	return forward(ctx, request)
}

// conclude answers a create call that failed: with a stand-in where the fault
// is terminal and one can be stored, and else with the error.
func (s *Shim) conclude(who subject, f *failure, standIn, unchanged func() (proxy.Message, error)) (proxy.Message, error) {
	if f.terminal && who.enforcing() {
		reply, err := standIn()
		if err == nil {
			s.record(who, telemetry.Terminal, f.diagnosis)
			return reply, nil
		}
		s.Journal.FailedOpen(stepState, err)
		// Forwarding what was refused for its options would drop them in silence.
		if f.predicted && f.diagnosis.Reason != crierrors.UnsupportedOnWindows {
			return unchanged()
		}
		f.terminal = false
	}
	if f.diagnosis.Known() {
		s.record(who, f.action(), f.diagnosis)
	}
	if !f.predicted || who.enforcing() {
		return proxy.Message{}, f.err
	}
	reply, err := unchanged()
	if err == nil {
		s.record(who, telemetry.Mismatch, f.diagnosis)
	}
	return reply, err
}

// kubeletPrefixes start errors that the kubelet tells by their first word.
var kubeletPrefixes = []string{"RegistryUnavailable", "SignatureValidationFailed", "ImageVolumeMountFailed"}

// described puts a diagnosis into an error, and keeps its code and details.
func described(err error, diagnosis crierrors.Diagnosis) error {
	original := status.Convert(err).Proto()
	text := original.GetMessage()
	if !diagnosis.Known() || slices.ContainsFunc(kubeletPrefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) }) {
		return err
	}
	original.Message = diagnosis.String()
	if diagnosis.Class == crierrors.ClassTransient {
		// Tools and runbooks match on containerd's own words for what passes by itself.
		diagnosis.RuntimeSaid = ""
		original.Message = diagnosis.String() + " Runtime said: " + text
	}
	return status.ErrorProto(original)
}

// diagnose asks the rules. What they found before an error still stands.
func (s *Shim) diagnose(ctx context.Context, what diagnose.Failure) (crierrors.Diagnosis, error) {
	return ask(ctx, s, stepDiagnose, func(ctx context.Context) (crierrors.Diagnosis, error) {
		return s.Rules.Diagnose(ctx, what)
	})
}

// describeOnly explains an error that is not the shim's to make terminal.
func (s *Shim) describeOnly(ctx context.Context, who subject, err error, what diagnose.Failure) error {
	if who.exempt() || ctx.Err() != nil || status.Code(err) == codes.Unavailable {
		return err
	}
	what.Text = status.Convert(err).Message()
	diagnosis, _ := s.diagnose(ctx, what)
	if !who.policy.Reports(diagnosis) {
		return err
	}
	s.record(who, telemetry.Describe, diagnosis)
	if !who.enforcing() {
		return err
	}
	return described(err, diagnosis)
}
