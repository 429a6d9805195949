package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/crishim/crishim/internal/store"
	"github.com/crishim/crishim/internal/sys/endpoint"
	"github.com/crishim/crishim/internal/sys/lock"
)

// claimNode takes the locks and then the socket, in that order, so that a
// second shim never touches the first one's.
func (d *daemon) claimNode(ctx context.Context) (release func(), err error) {
	listener, err := activatedListener()
	if err != nil {
		return nil, err
	}
	if listener != nil {
		if d.startup.Listen, err = endpoint.Parse(listener.Addr().String()); err != nil {
			return nil, fmt.Errorf("use the socket from systemd: %w", err)
		}
	}
	if d.startup.Runtime.Same(d.startup.Listen) {
		return nil, fmt.Errorf("%s: %w", d.startup.Runtime, errLoop)
	}
	if err := store.Protect(d.startup.StateDir); err != nil {
		d.log.Warn("other users may be able to write to the state directory", "error", err)
	}
	unlock, err := d.takeLocks()
	if err != nil {
		return nil, err
	}
	if listener == nil {
		if listener, err = d.listen(ctx); err != nil {
			unlock()
			return nil, err
		}
	}
	d.listener = endpoint.RememberPeers(listener)
	return unlock, nil
}

func (d *daemon) listen(ctx context.Context) (net.Listener, error) {
	listener, err := d.startup.Listen.Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", d.startup.Listen, err)
	}
	return listener, nil
}

// takeLocks guards the socket and the state each, since a second shim may share
// either. A lock that cannot be made must not keep the node's pods down.
func (d *daemon) takeLocks() (unlock func(), err error) {
	paths := []string{filepath.Join(d.startup.StateDir, "lock")}
	if !d.startup.Listen.Pipe {
		paths = append(paths, d.startup.Listen.Path+".lock")
	}
	var held []*lock.Lock
	unlock = func() {
		for _, l := range held {
			l.Release()
		}
	}
	for _, path := range paths {
		l, err := lock.Acquire(path)
		var taken *lock.HeldError
		switch {
		case errors.As(err, &taken):
			unlock()
			return nil, err
		case err != nil:
			d.log.Warn("going on without a lock", "error", err)
		default:
			held = append(held, l)
		}
	}
	return unlock, nil
}
