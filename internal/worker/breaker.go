package worker

import (
	"fmt"
	"sync"
	"time"
)

const (
	// mountPause is how long a mount is left alone after the last worker that hung on it has gone.
	mountPause = 2 * time.Minute
	// After maxCrashes in a row, no worker is started for crashPause.
	maxCrashes = 6
	crashPause = 5 * time.Second
)

var (
	errAllHanging = fmt.Errorf("%w: too many are hanging", ErrUnavailable)
	errCrashLoop  = fmt.Errorf("%w: they keep dying", ErrUnavailable)
)

// breaker remembers what has gone wrong, so that it is not waited for again.
type breaker struct {
	mu        sync.Mutex
	abandoned map[lane]int
	mounts    map[string]*hungMount
	crashes   int
	lastCrash time.Time
}

type hungMount struct {
	waiters int
	until   time.Time
}

func newBreaker() *breaker {
	return &breaker{abandoned: map[lane]int{}, mounts: map[string]*hungMount{}}
}

func (b *breaker) allows(in lane) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.abandoned[in] >= laneLimits[in].abandoned:
		return errAllHanging
	case b.crashes >= maxCrashes && time.Since(b.lastCrash) < crashPause:
		return errCrashLoop
	}
	return nil
}

func (b *breaker) crashed() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.crashes, b.lastCrash = b.crashes+1, time.Now()
}

func (b *breaker) hungMounts() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var devices []string
	for device, mount := range b.mounts {
		if mount.waiters > 0 || time.Now().Before(mount.until) {
			devices = append(devices, device)
		} else {
			delete(b.mounts, device)
		}
	}
	return devices
}

func (b *breaker) abandonedInAll() (count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, inLane := range b.abandoned {
		count += inLane
	}
	return count
}

// watched is one job's account with the breaker.
type watched struct {
	*breaker
	lane        lane
	isAbandoned bool
	stalledOn   *hungMount
}

func (b *breaker) watch(in lane) *watched { return &watched{breaker: b, lane: in} }

// abandon counts the job's worker as hanging, on a mount if the worker has named one.
func (w *watched) abandon(device string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.isAbandoned {
		w.isAbandoned = true
		w.abandoned[w.lane]++
	}
	if device == "" {
		return
	}
	if w.stalledOn != nil {
		// It has got past the earlier one.
		w.stalledOn.waiters--
	}
	if w.mounts[device] == nil {
		w.mounts[device] = &hungMount{}
	}
	w.stalledOn = w.mounts[device]
	w.stalledOn.waiters++
}

// ended closes the account. A mount that has answered after all was only slow.
func (w *watched) ended(answered bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if answered {
		w.crashes = 0
	}
	if w.isAbandoned {
		w.abandoned[w.lane]--
	}
	if w.stalledOn != nil {
		w.stalledOn.waiters--
		if !answered {
			w.stalledOn.until = time.Now().Add(mountPause)
		}
	}
}
