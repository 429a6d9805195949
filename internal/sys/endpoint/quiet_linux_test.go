package endpoint

import (
	"errors"
	"net"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"
)

func connect(t *testing.T) (client, server net.Conn) {
	t.Helper()
	at := Endpoint{Path: filepath.Join(t.TempDir(), "s")}
	listener, err := at.Listen(t.Context())
	must(t, err)
	client, err = at.Dial(t.Context())
	must(t, err)
	server, err = RememberPeers(listener).Accept()
	must(t, errors.Join(err, listener.Close()))
	for _, conn := range []net.Conn{client, server} {
		if _, ok := conn.(quietConn); !ok {
			t.Fatalf("got a %T", conn)
		}
	}
	return client, server
}

func TestQuietSocketsBehaveAsAnyConnection(t *testing.T) {
	nettest.TestConn(t, func() (client, server net.Conn, stop func(), err error) {
		client, server = connect(t)
		return client, server, func() { _, _ = client.Close(), server.Close() }, nil
	})
}

func TestQuietSocketsReportAPeerThatLeavesMidWrite(t *testing.T) {
	client, server := connect(t)
	go func() {
		_, _ = server.Read(make([]byte, 1))
		_ = server.Close()
	}()
	data := make([]byte, 16<<20)
	if written, err := client.Write(data); written == 0 || written == len(data) || !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("wrote %d bytes, with error %v", written, err)
	}
	must(t, client.Close())
}
