package kernel

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzPathStaysUnderProcSys(f *testing.F) {
	for _, key := range []string{"net.core.somaxconn", "net/../../self/mem", "/etc/passwd", ".."} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		if path := pathOf(key); !strings.HasPrefix(filepath.Clean(path)+"/", "sys/") {
			t.Errorf("%q leads to %q", key, path)
		}
	})
}
