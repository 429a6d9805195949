package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/crishim/crishim/internal/daemon/admin"
	"github.com/crishim/crishim/internal/store"
	"github.com/crishim/crishim/internal/sys/endpoint"
	"github.com/crishim/crishim/internal/sys/lock"
)

var errNotRestarted = errors.New("the kubelet could not be restarted")

// exclusive keeps two runs on one machine apart.
func (n Node) exclusive(options Options) (release func(), err error) {
	if options.DryRun || n.Root != "" {
		return func() {}, nil
	}
	var held *lock.Lock
	file, err := installLock()
	if err == nil {
		held, err = lock.Acquire(file)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("run this as root, or on Windows in an elevated shell: %w", err)
	case err != nil:
		return nil, err
	default:
		return held.Release, nil
	}
}

// kubeletBefore is what a restarted kubelet is held to.
type kubeletBefore struct {
	service string
	// wanted also holds for a kubelet that is crashing.
	running, wanted bool
	// health is empty unless the check passed.
	health string
}

func (n Node) prepareRestart(ctx context.Context, k kubelet) (kubeletBefore, error) {
	if n.System == nil {
		return kubeletBefore{}, nil
	}
	service := cmp.Or(k.service, kubeletService)
	status, err := n.System.Status(ctx, service)
	if err != nil {
		return kubeletBefore{}, err
	}
	// A kubelet that waits for kubeadm exits every few seconds.
	before := kubeletBefore{service: service, running: status.PID != 0 && !k.beforeJoin, wanted: status.Exists && !status.Stopped && !k.beforeJoin}
	if before.running && k.health != "" && n.System.Healthy(ctx, k.health) == nil {
		before.health = k.health
	}
	return before, nil
}

// transaction writes changes and restarts services, and can undo both.
type transaction struct {
	Node
	kubelet kubeletBefore
	shimRan bool
	// from and to are the shim before and after, for a hand-over. from is empty if there is no record of it.
	from, to                    record
	written                     []*change
	shimTouched, kubeletTouched bool
}

func (tx *transaction) write(ctx context.Context, changes []*change) error {
	for _, c := range changes {
		now, err := tx.tree().read(c.path, c.kind)
		if err == nil && now.equal(c.after) {
			continue // The same file under a second name.
		}
		if err == nil && !now.equal(c.before) {
			err = errors.New("another program has just changed it")
		}
		if err == nil {
			err = tx.tree().write(c.path, c.kind, c.after)
		}
		if err != nil {
			return fmt.Errorf("change %s: %w", c.path, err)
		}
		tx.written = append(tx.written, c)
		tx.say("%s %s", c.verb(), printablePath(c.path))
	}
	return tx.reload(ctx)
}

func (n Node) reload(ctx context.Context) error {
	if n.System == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, n.Timeout)
	defer cancel()
	return n.System.Reload(ctx)
}

func (n Node) answers(ctx context.Context, target endpoint.Endpoint) error {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, min(patience, n.Timeout))
	defer cancel()
	return n.System.Answers(ctx, target)
}

// upgradeShim hands a running shim's socket to the new binary, which cancels no
// call. It restarts one that cannot do that, or that does not answer.
func (tx *transaction) upgradeShim(ctx context.Context) error {
	err := tx.handOver(ctx, tx.from, tx.to)
	if errors.Is(err, admin.ErrSuccessorFailed) {
		return fmt.Errorf("%w (%s)", err, tx.logsOf(shimService))
	}
	if err != nil {
		return tx.restartShim(ctx)
	}
	tx.shimTouched = true
	return tx.awaitShim(ctx)
}

func (tx *transaction) handOver(ctx context.Context, from, to record) error {
	if !tx.shimRan || tx.OS == windows || to.Binary == "" || tx.answers(ctx, tx.shim()) != nil {
		return errors.ErrUnsupported
	}
	request := admin.HandOver{Binary: to.Binary}
	if to.Upstream != from.Upstream {
		request.RuntimeEndpoint = to.Upstream
	}
	// An interrupt must not leave it unknown which process serves.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tx.Timeout)
	defer cancel()
	err := tx.System.HandOver(ctx, tx.shim(), request)
	if err == nil {
		tx.say("The running crishim has handed its socket to %s, and finishes its calls.", printablePath(to.Binary))
	}
	return err
}

func (tx *transaction) restartShim(ctx context.Context) error {
	tx.say("Starting crishim.")
	tx.shimTouched = true
	ctx, cancel := context.WithTimeout(ctx, tx.Timeout)
	defer cancel()
	if err := tx.System.Restart(ctx, shimService); err != nil {
		return tx.shimIsSilent(err)
	}
	return tx.awaitShim(ctx)
}

func (tx *transaction) awaitShim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tx.Timeout)
	defer cancel()
	if err := until(ctx, func() error { return tx.answers(ctx, tx.shim()) }); err != nil {
		return tx.shimIsSilent(err)
	}
	return nil
}

func (tx *transaction) shimIsSilent(cause error) error {
	return fmt.Errorf("crishim does not answer on %s (%s): %w", tx.shim(), tx.logsOf(shimService), cause)
}

// restartKubelet waits until one process has stayed up, and healthy, for
// Settle. A kubelet that cannot use its endpoint exits within that time.
func (tx *transaction) restartKubelet(ctx context.Context) error {
	tx.say("Restarting the kubelet. Running pods stay up.")
	tx.kubeletTouched = true
	ctx, cancel := context.WithTimeout(ctx, tx.Timeout+tx.Settle)
	defer cancel()
	if err := tx.System.Restart(ctx, tx.kubelet.service); err != nil {
		return fmt.Errorf("%w (%s): %w", errNotRestarted, tx.logsOf(tx.kubelet.service), err)
	}
	var pid int
	var since time.Time
	err := until(ctx, func() error {
		now, err := tx.kubeletProcess(ctx)
		if now != pid {
			pid, since = now, time.Now()
		}
		if err == nil && time.Since(since) < tx.Settle {
			return errors.New("it does not stay up")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the kubelet did not come up (%s): %w", tx.logsOf(tx.kubelet.service), err)
	}
	return nil
}

// kubeletProcess returns zero with its error.
func (tx *transaction) kubeletProcess(ctx context.Context) (pid int, err error) {
	status, err := tx.System.Status(ctx, tx.kubelet.service)
	switch {
	case err != nil:
		return 0, err
	case status.PID == 0:
		return 0, errors.New("it is not running")
	case tx.kubelet.health == "":
		return status.PID, nil
	}
	if err := tx.System.Healthy(ctx, tx.kubelet.health); err != nil {
		return 0, err
	}
	return status.PID, nil
}

func (n Node) logsOf(service string) string {
	switch {
	case n.OS != windows:
		return "see journalctl -u " + service
	case service == shimService:
		return "see its log in " + store.DefaultDir(windows)
	default:
		return "see its log"
	}
}

// until polls check, and returns its last complaint when ctx ends.
func until(ctx context.Context, check func() error) error {
	const interval = 50 * time.Millisecond
	complaint := check()
	for pause := interval; complaint != nil; pause = min(2*pause, 10*interval) {
		select {
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return errors.New("interrupted")
			}
			return complaint
		case <-time.After(pause):
		}
		// A check that the deadline cut short says less than the one before it.
		if err := check(); err == nil || ctx.Err() == nil {
			complaint = err
		}
	}
	return nil
}

// rollBack undoes the kubelet's part first, so that it never points at a shim
// that is gone. An earlier version of the shim is started again.
func (tx *transaction) rollBack(ctx context.Context) error {
	shim, kubelet := (&plan{changes: tx.written}).split()
	if err := tx.undo(ctx, kubelet); err != nil {
		return err
	}
	var kubeletErr error
	if tx.kubeletTouched {
		kubeletErr = tx.restartKubelet(ctx)
	}
	if tx.shimTouched && !tx.shimRan {
		if err := tx.System.StopShim(ctx); err != nil {
			return errors.Join(kubeletErr, err)
		}
	}
	err := tx.undo(ctx, shim)
	if err == nil && tx.shimTouched && tx.shimRan && tx.handOver(ctx, tx.to, tx.from) != nil {
		err = tx.restartShim(ctx)
	}
	return errors.Join(kubeletErr, err)
}

func (tx *transaction) undo(ctx context.Context, changes []*change) error {
	var reversed []*change
	for _, c := range slices.Backward(changes) {
		reversed = append(reversed, &change{path: c.path, kind: c.kind, before: c.after, after: c.before})
	}
	return tx.write(ctx, reversed)
}
