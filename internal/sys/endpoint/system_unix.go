//go:build unix

package endpoint

import (
	"context"
	"errors"
	"net"
	"runtime"
	"syscall"
)

const errRefused = syscall.ECONNREFUSED

var errNoPipes = errors.New("named pipes exist only on Windows; use unix://PATH")

func dialPipe(context.Context, string) (net.Conn, error) { return nil, errNoPipes }

func listenPipe(string) (net.Listener, error) { return nil, errNoPipes }

// ownerOnly sets the mode that Linux gives the socket's file at bind, so the
// file is never more open, not even for a moment.
func ownerOnly(_, _ string, socket syscall.RawConn) error {
	if runtime.GOOS != "linux" {
		return nil
	}
	var err error
	controlErr := socket.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) })
	return errors.Join(controlErr, err)
}
