package kernel

import (
	"errors"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestKeysUnderAMountAreNotTouched(t *testing.T) {
	sys := procSys{covered: mountsUnderProcSys(
		"22 1 0:5 / /proc rw - proc proc rw\n" +
			"23 22 0:5 /sys /proc/sys ro - proc proc rw\n" +
			"24 23 0:5 /sys/net/ipv4 /proc/sys/net/ipv4 rw - proc proc rw\n")}
	if _, err := sys.path("net.ipv4.ip_forward"); !errors.Is(err, unix.EXDEV) {
		t.Errorf("a key under a bind mount: %v", err)
	}
	if path, err := sys.path("net.ipv4x.key"); err != nil || path != "net/ipv4x/key" {
		t.Errorf("a key beside it: %q, %v", path, err)
	}
}

func FuzzPathStaysUnderProcSys(f *testing.F) {
	for _, key := range []string{"net.core.somaxconn", "net/../../self/mem", "/etc/passwd", ".."} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		if path, _ := new(procSys).path(key); path != "" && (!filepath.IsLocal(path) || filepath.Clean(path) != path) {
			t.Errorf("%q leads to %q", key, path)
		}
	})
}
