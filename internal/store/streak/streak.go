// Package streak measures for how long a sandbox or container has kept failing.
//
// It counts only time during which containerd answered, on the monotonic clock.
// So neither an outage of containerd or of the shim nor a change of the date
// can use up a pod's grace.
package streak

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/crishim/crishim/internal/store"
	crierrors "github.com/crishim/crishim/pkg/errors"
)

const (
	// MaxStreaks bounds the tracker. A failure beyond it always counts as a first one.
	MaxStreaks = 4096
	// forgetAfter is twice the kubelet's longest back-off and a little more.
	forgetAfter = 11 * time.Minute

	pingInterval = time.Second
	// longestBeat is the longest silence of containerd that is not an outage.
	longestBeat = 3 * time.Second
)

// Target is what fails: a pod's sandbox, its container of some name, or a pull.
type Target struct {
	PodUID    string `json:"podUid"`
	Container string `json:"container,omitempty"`
}

// PullOf is the target for a pod's pulls of one image. No container's name has a colon.
func PullOf(podUID, image string) Target { return Target{PodUID: podUID, Container: "pull:" + image} }

// Key is the record's name on disk.
func (t Target) Key() string {
	sum := sha256.Sum256([]byte(t.PodUID + "/" + t.Container))
	return hex.EncodeToString(sum[:])
}

// Failure is one failed attempt.
type Failure struct {
	Target
	// SandboxID is set for a container.
	SandboxID string `json:"sandboxId,omitempty"`
	// Reason is empty where no rule matched.
	Reason crierrors.Reason `json:"reason,omitempty"`
	// TimedOut means that the caller gave up waiting.
	TimedOut bool `json:"timedOut,omitempty"`
}

// Streak is a run of failures with no success between, and its last failure.
type Streak struct {
	Failure
	// Repeats and SameFor are about the latest failures that share their reason.
	Repeats int           `json:"repeats"`
	SameFor time.Duration `json:"sameForNanoseconds"`
	// For is the length of the whole run.
	For time.Duration `json:"forNanoseconds"`

	seenAt time.Duration
}

// Validate refuses a record that no run of failures can give.
func (s Streak) Validate() error {
	if s.PodUID == "" || s.Repeats < 1 || s.SameFor < 0 || s.For < s.SameFor {
		return errors.New("its pod or counts are missing or contradict each other")
	}
	return nil
}

// Tracker is safe for concurrent use.
type Tracker struct {
	files *store.RecordDir[Streak]

	mu       sync.Mutex
	streaks  map[Target]Streak
	uptime   time.Duration
	lastBeat time.Time
}

// New makes an empty tracker.
func New(state *store.Dir) *Tracker {
	return &Tracker{files: store.NewRecordDir[Streak](state, "faults"), streaks: map[Target]Streak{}, lastBeat: time.Now()}
}

// Load adds the streaks on disk.
func (t *Tracker) Load() {
	stored := t.files.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, streak := range stored {
		if _, newer := t.streaks[streak.Target]; !newer {
			streak.seenAt = t.uptime
			t.streaks[streak.Target] = streak
		}
	}
}

// Failed extends a streak.
func (t *Tracker) Failed(failure Failure) (Streak, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.beat(!failure.TimedOut)
	streak := Streak{Failure: failure, Repeats: 1, seenAt: t.uptime}
	last, known := t.streaks[failure.Target]
	if known {
		step := t.uptime - last.seenAt
		streak.For = last.For + step
		if last.Reason == failure.Reason {
			streak.Repeats, streak.SameFor = last.Repeats+1, last.SameFor+step
		}
	} else if len(t.streaks) >= MaxStreaks {
		return streak, errors.New("too many failing containers to track")
	}
	t.streaks[failure.Target] = streak
	t.files.SaveLater(streak)
	return streak, nil
}

// Streak is a target's current run of failures, if it has one.
func (t *Tracker) Streak(target Target) (Streak, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	streak, ok := t.streaks[target]
	return streak, ok
}

// All lists the current streaks.
func (t *Tracker) All() []Streak {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.streaks))
}

// End forgets a target's streak.
func (t *Tracker) End(target Target) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.streaks[target]; known {
		delete(t.streaks, target)
		t.files.Delete(target.Key())
	}
}

// EndWhere forgets the streaks that are over.
func (t *Tracker) EndWhere(over func(Streak) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for target, streak := range t.streaks {
		if over(streak) {
			delete(t.streaks, target)
			t.files.Delete(target.Key())
		}
	}
}

// Run keeps the clock until ctx ends. It pings only while something fails.
func (t *Tracker) Run(ctx context.Context, ping func(context.Context) error) {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		t.mu.Lock()
		idle := len(t.streaks) == 0
		t.mu.Unlock()
		if idle {
			continue
		}
		pingCtx, cancel := context.WithTimeout(ctx, longestBeat)
		err := ping(pingCtx)
		cancel()
		t.mu.Lock()
		t.beat(err == nil)
		now := t.uptime
		t.mu.Unlock()
		t.EndWhere(func(s Streak) bool { return now-s.seenAt > forgetAfter })
	}
}

func (t *Tracker) beat(answered bool) {
	now := time.Now()
	if silence := now.Sub(t.lastBeat); answered && silence <= longestBeat {
		t.uptime += silence
	}
	t.lastBeat = now
}
