package worker

import "context"

type stallKey struct{}

// OnStall has notify called if a job that is run with the returned context hangs on a mount. The job goes on.
func OnStall(ctx context.Context, notify func()) context.Context {
	return context.WithValue(ctx, stallKey{}, notify)
}

// NotifyStall calls what OnStall has set, if anything.
func NotifyStall(ctx context.Context) {
	if notify, ok := ctx.Value(stallKey{}).(func()); ok {
		notify()
	}
}
