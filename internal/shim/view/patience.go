package view

import (
	"context"
	"sync"
	"time"
)

const (
	// relistPatience is how long one relist may wait for diagnoses in all. The
	// kubelet asks for statuses one by one, and syncs no pod until it has them.
	relistPatience = 2 * time.Second
	// relistPause is just under the second that the kubelet rests between relists.
	relistPause = 900 * time.Millisecond
	// trickle is the share of the time that a stream of events, which never rests, earns back.
	trickle = 10
)

// patience is the time that status calls may still spend waiting for diagnoses.
// They wait at all because the kubelet reports a Never pod's end only once.
type patience struct {
	mu       sync.Mutex
	spent    time.Duration
	waiters  int
	lastSeen time.Time
}

func (p *patience) wait(ctx context.Context, done <-chan struct{}) {
	left, began := p.enter(), time.Now()
	if left > 0 {
		select {
		case <-done:
		case <-ctx.Done():
		case <-time.After(left):
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiters--
	p.spent, p.lastSeen = min(p.spent+time.Since(began), relistPatience), time.Now()
}

func (p *patience) enter() (left time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if rest := time.Since(p.lastSeen); p.waiters == 0 && rest >= relistPause {
		p.spent = 0
	} else if p.waiters == 0 {
		p.spent = max(p.spent-rest/trickle, 0)
	}
	p.waiters++
	return relistPatience - p.spent
}
