package endpoint

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestListenIsPrivateAndReplacesOnlyADeadSocket(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	at := Endpoint{Path: filepath.Join(t.TempDir(), "new", "s")}
	first, err := at.Listen(t.Context())
	must(t, err)
	info, err := os.Stat(at.Path)
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the socket has mode %v", info.Mode())
	}
	if _, err := at.Listen(t.Context()); err == nil || !strings.Contains(err.Error(), "another program is listening") {
		t.Errorf("listening on a live socket: %v", err)
	}
	if socket, ok := first.(*net.UnixListener); ok {
		socket.SetUnlinkOnClose(false)
	}
	must(t, first.Close())
	second, err := at.Listen(t.Context())
	must(t, err)

	peers := RememberPeers(second)
	client, err := at.Dial(t.Context())
	must(t, err)
	server, err := peers.Accept()
	must(t, err)
	if got := peers.Peers(); len(got) != 1 || got[0].PID != os.Getpid() || !got[0].Alive() {
		t.Errorf("peers are %+v, want this process", got)
	}
	must(t, client.Close())
	must(t, server.Close())
	must(t, second.Close())

	must(t, os.WriteFile(at.Path, []byte("precious"), 0o600))
	if _, err := at.Listen(t.Context()); err == nil || !strings.Contains(err.Error(), "not a socket") {
		t.Errorf("listening on a file: %v", err)
	}
}

func TestSameSeesThroughLinksBeforeTheSocketExists(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(dir+"/run", 0o700))
	must(t, os.Symlink("run", dir+"/var-run"))
	must(t, os.Symlink("run/sub/s", dir+"/alias"))
	must(t, os.Symlink("loop", dir+"/loop"))
	for path, want := range map[string]bool{"/run/sub/s": true, "/var-run/sub/s": true, "/alias": true, "/run/sub/t": false, "/run/s": false, "/loop": false} {
		if got := (Endpoint{Path: dir + path}).Same(Endpoint{Path: dir + "/run/sub/s"}); got != want {
			t.Errorf("Same(%s) = %t", path, got)
		}
	}
}
