// Package keeper hides the daemon's death from containerd, which takes a closed
// connection for the cancellation of every call on it: a container that was
// starting would fail, perhaps after its program had begun. The keeper is a
// second process that has the same connection open, and does nothing else.
package keeper

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/crishim/crishim/internal/sys/child"
)

// Command is the hidden subcommand of crishim that is a keeper.
const Command = "keeper"

const (
	// holdFor outlasts the kubelet's longest deadline for a start, that of RunPodSandbox.
	holdFor = 4 * time.Minute
	// startPatience is how long a call waits for its keeper to exist.
	startPatience = time.Second
	restartPause  = time.Second
)

// Hold is the keeper's whole life. Its input ends when the daemon dies, and
// it then holds the connection until the calls on it must be over.
func Hold(daemon io.Reader) {
	child.SetName("crishim-keeper")
	_, _ = io.Copy(io.Discard, daemon)
	closed := make(chan struct{})
	go discardReplies(closed)
	select {
	case <-closed:
	case <-time.After(holdFor):
	}
}

// Dialer opens a connection.
type Dialer func(context.Context) (net.Conn, error)

// Keep gives each connection a keeper for as long as it is open. Without one the
// connection works all the same, so trouble only goes to report.
func Keep(dial Dialer, report func(error)) Dialer {
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		open, release := context.WithCancel(context.WithoutCancel(ctx))
		started, tried := context.WithCancel(open)
		gone := make(chan struct{})
		go func() {
			defer close(gone)
			supervise(open, conn, tried, report)
		}()
		select {
		case <-started.Done():
		case <-time.After(startPatience):
		}
		return keptConn{conn, release, gone}, nil
	}
}

type keptConn struct {
	net.Conn
	release context.CancelFunc
	gone    <-chan struct{}
}

// Close waits for the keeper to end, or one would outlive a clean exit.
func (c keptConn) Close() error {
	c.release()
	select {
	case <-c.gone:
	case <-time.After(startPatience):
	}
	return c.Conn.Close()
}

func supervise(open context.Context, conn net.Conn, tried func(), report func(error)) {
	for pause := restartPause; ; pause = min(2*pause, time.Minute) {
		err := runKeeper(open, conn, tried)
		tried()
		if open.Err() != nil {
			return
		}
		report(fmt.Errorf("until there is a keeper again, a crash would cancel calls: %w", err))
		select {
		case <-open.Done():
			return
		case <-time.After(pause):
		}
	}
}

func runKeeper(open context.Context, conn net.Conn, started func()) error {
	command := child.Command(Command)
	// This process holds the pipe's other end, and never writes to it.
	if _, err := command.StdinPipe(); err != nil {
		return err
	}
	closeCopy, err := share(command, conn)
	if err != nil {
		return err
	}
	err = command.Start()
	closeCopy()
	if err != nil {
		return err
	}
	started()
	defer context.AfterFunc(open, func() { _ = command.Process.Kill() })()
	_ = command.Wait() // The state says the same, and is there after a clean exit too.
	return fmt.Errorf("it ended with %s", command.ProcessState)
}
