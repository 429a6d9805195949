package endpoint

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quiet makes a socket read and write without telling Go's scheduler. The
// socket never blocks, so there is nothing to tell, and each notice wakes the
// runtime's monitor thread, which costs more than the system call.
func quiet(conn net.Conn) net.Conn {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn
	}
	return quietConn{conn, raw}
}

type quietConn struct {
	net.Conn

	raw syscall.RawConn
}

func (c quietConn) SyscallConn() (syscall.RawConn, error) { return c.raw, nil }

func (c quietConn) Read(into []byte) (read int, err error) {
	if len(into) == 0 {
		return 0, nil
	}
	var errno syscall.Errno
	err = c.raw.Read(func(fd uintptr) (done bool) {
		read, errno = transfer(unix.SYS_READ, fd, into)
		return errno != unix.EAGAIN
	})
	if err = cause(err, "read", errno); err == nil && read == 0 {
		err = io.EOF
	}
	return read, err
}

func (c quietConn) Write(data []byte) (written int, err error) {
	var errno syscall.Errno
	err = c.raw.Write(func(fd uintptr) (done bool) {
		for errno = 0; errno == 0 && written < len(data); {
			var part int
			part, errno = transfer(unix.SYS_WRITE, fd, data[written:])
			written += part
		}
		return errno != unix.EAGAIN
	})
	return written, cause(err, "write", errno)
}

func transfer(call, fd uintptr, buffer []byte) (int, syscall.Errno) {
	for {
		switch count, _, errno := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer))); errno {
		case 0:
			return int(count), 0
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}

// cause prefers what ended the wait for the socket: a deadline or Close.
func cause(waitErr error, call string, errno syscall.Errno) error {
	if waitErr != nil || errno == 0 {
		return waitErr
	}
	return os.NewSyscallError(call, errno)
}
