package shim

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/crishim/crishim/internal/cpus"
	"github.com/crishim/crishim/pkg/proxy"
)

// The steps at which the shim can fail open.
const (
	stepPanic     = "panic"
	stepDecode    = "decode"
	stepSettings  = "settings"
	stepSysctl    = "sysctl"
	stepDiagnose  = "diagnose"
	stepState     = "state"
	stepOCISpec   = "oci-spec"
	stepSingleton = "singleton"
	stepRetry     = "retry"
	stepList      = "list"
	stepEvents    = "events"
)

// Steps lists the values of the failed-open metric's label.
func Steps() []string {
	return []string{stepPanic, stepDecode, stepSettings, stepSysctl, stepDiagnose, stepState, stepOCISpec, stepSingleton, stepRetry, stepList, stepEvents}
}

// maxRulesRunning bounds the threads that a hung volume can pin.
const maxRulesRunning = 32

var errPanic = errors.New("panic")

// panicError leaves out a value that a rule made itself, which might quote a secret.
func panicError(value any) error {
	if fault, ok := value.(runtime.Error); ok {
		return fmt.Errorf("%w: %w\n%s", errPanic, fault, debug.Stack())
	}
	return fmt.Errorf("%w with a %T\n%s", errPanic, value, debug.Stack())
}

// guarded turns a panic in a hook into the call as containerd answers it,
// without ever forwarding a second time.
func (s *Shim) guarded(hook proxy.UnaryHook) proxy.UnaryHook {
	return func(ctx context.Context, request []byte, forward proxy.Forward) (reply proxy.Message, err error) {
		forwarded := false
		defer func() {
			if value := recover(); value != nil {
				s.Journal.FailedOpen(stepPanic, panicError(value))
				if !forwarded {
					reply, err = forward(ctx, request)
				}
			}
		}()
		return hook(ctx, request, func(ctx context.Context, request []byte) (proxy.Message, error) {
			reply, err = forward(ctx, request)
			forwarded = true
			return reply, err
		})
	}
}

// survive runs work that has no call to fall back on.
func (s *Shim) survive(work func()) {
	defer func() {
		if value := recover(); value != nil {
			s.Journal.FailedOpen(stepPanic, panicError(value))
		}
	}()
	work()
}

// ask puts a question to a rule, and counts an error, a panic or a missed time
// limit as failing open. The rule has a goroutine of its own, because a read
// from a dead mount ignores every deadline.
func ask[T any](ctx context.Context, s *Shim, step string, rule func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		answer T
		err    error
	}
	limited, cancel := context.WithTimeout(ctx, s.Rules.TimeLimit)
	defer cancel()
	done := make(chan outcome, 1)
	select {
	case s.ruleSlots <- struct{}{}:
		go func() {
			defer func() {
				<-s.ruleSlots
				if value := recover(); value != nil {
					done <- outcome{err: panicError(value)}
				}
			}()
			defer cpus.Borrow()()
			answer, err := rule(limited)
			done <- outcome{answer, err}
		}()
	case <-limited.Done():
	}
	var result outcome
	select {
	case result = <-done:
	case <-limited.Done():
		result.err = fmt.Errorf("no answer within %s: %w", s.Rules.TimeLimit, limited.Err())
	}
	if errors.Is(result.err, errPanic) {
		step = stepPanic
	}
	// A client that has left, or a container that was removed meanwhile, is no trouble.
	if result.err != nil && ctx.Err() == nil && status.Code(result.err) != codes.NotFound {
		s.Journal.FailedOpen(step, result.err)
	}
	return result.answer, result.err
}
