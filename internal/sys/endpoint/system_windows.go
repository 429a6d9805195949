package endpoint

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"
)

const errRefused = windows.WSAECONNREFUSED

// adminsAndSystem gives all access to Administrators and SYSTEM, and inherits nothing.
const adminsAndSystem = "D:P(A;;GA;;;BA)(A;;GA;;;SY)"

func dialPipe(ctx context.Context, name string) (net.Conn, error) {
	return winio.DialPipeContext(ctx, name)
}

func listenPipe(name string) (net.Listener, error) {
	const bufferBytes = 64 << 10
	listener, err := winio.ListenPipe(name, &winio.PipeConfig{
		SecurityDescriptor: adminsAndSystem,
		InputBufferSize:    bufferBytes,
		OutputBufferSize:   bufferBytes,
	})
	if err != nil {
		return nil, fmt.Errorf("open the pipe, which another program may hold: %w", err)
	}
	return listener, nil
}

// ownerOnly refuses: a socket would take whatever ACL its directory has.
func ownerOnly(string, string, syscall.RawConn) error {
	return errors.New("on Windows crishim listens on named pipes only; use npipe:////./pipe/NAME")
}
