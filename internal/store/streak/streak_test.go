package streak

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/crishim/crishim/internal/store"
	crierrors "github.com/crishim/crishim/pkg/errors"
)

// These tests run on synctest's virtual clock, where sleeping takes no time.

var app = Target{PodUID: "uid", Container: "app"}

func running(t *testing.T, dir string, ping func(context.Context) error) (tracker *Tracker, stop func()) {
	t.Helper()
	state := store.NewDir(dir, store.LocalDisk{}, slog.New(slog.DiscardHandler), func(err error) { t.Error(err) })
	t.Cleanup(func() { state.Pause(context.Background()) })
	tracker = New(state)
	tracker.Load()
	state.Resume()
	ctx, stop := context.WithCancel(t.Context())
	go tracker.Run(ctx, ping)
	return tracker, stop
}

func healthy(context.Context) error { return nil }

func expect(t *testing.T, tracker *Tracker, reason crierrors.Reason, repeats int, sameFor, anyFor time.Duration) {
	t.Helper()
	got, err := tracker.Failed(Failure{Target: app, Reason: reason})
	if err != nil || got.Repeats != repeats || (got.SameFor-sameFor).Abs() > pingInterval || (got.For-anyFor).Abs() > pingInterval {
		t.Errorf("streak %+v, %v; want %d repeats over %s, failing for %s", got, err, repeats, sameFor, anyFor)
	}
}

func TestStreakFollowsItsReasonAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker, _ := running(t, t.TempDir(), healthy)
		expect(t, tracker, "A", 1, 0, 0)
		time.Sleep(time.Minute)
		expect(t, tracker, "A", 2, time.Minute, time.Minute)
		time.Sleep(time.Minute)
		expect(t, tracker, "B", 1, 0, 2*time.Minute)
		tracker.End(app)
		expect(t, tracker, "B", 1, 0, 0)
		time.Sleep(forgetAfter + time.Minute)
		if left := tracker.files.Peek(); len(left) > 0 {
			t.Errorf("a pod that stopped trying left %+v", left)
		}
	})
}

func TestOutagesDoNotCount(t *testing.T) {
	for name, outage := range map[string]func(context.Context) error{
		"down":   func(context.Context) error { return errors.New("refused") },
		"frozen": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var away atomic.Bool
				tracker, _ := running(t, t.TempDir(), func(ctx context.Context) error {
					if away.Load() {
						return outage(ctx)
					}
					return nil
				})
				expect(t, tracker, "A", 1, 0, 0)
				time.Sleep(time.Minute + time.Millisecond)
				away.Store(true)
				time.Sleep(time.Hour)
				away.Store(false)
				time.Sleep(time.Minute)
				if got, _ := tracker.Failed(Failure{Target: app, Reason: "A"}); (got.For - 2*time.Minute).Abs() > longestBeat {
					t.Errorf("failing for %s, want the two minutes with containerd up", got.For)
				}
			})
		})
	}
}

func TestStreakSurvivesARestartWithoutTheDowntime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		tracker, stop := running(t, dir, healthy)
		expect(t, tracker, "A", 1, 0, 0)
		time.Sleep(time.Minute)
		expect(t, tracker, "A", 2, time.Minute, time.Minute)
		stop()
		time.Sleep(time.Hour)
		tracker, _ = running(t, dir, healthy)
		time.Sleep(time.Minute)
		expect(t, tracker, "A", 3, 2*time.Minute, 2*time.Minute)
	})
}
