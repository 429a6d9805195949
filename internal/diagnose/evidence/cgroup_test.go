package evidence

import (
	"os"
	"path/filepath"
	"testing"
)

func writeFiles(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestReadMemory(t *testing.T) {
	root := writeFiles(t, t.TempDir(), map[string]string{
		"reached/memory.max": "4096\n", "reached/memory.events": "low 0\nhigh 0\nmax 12\noom 1\n",
		"roomy/memory.max": "4096\n", "roomy/memory.events": "low 0\nhigh 0\nmax 0\noom 0\n",
		"free/memory.max":                       "max\n",
		"memory/reached1/memory.limit_in_bytes": "0\n",
		"memory/reached1/memory.memsw.failcnt":  "10\n",
		"memory/roomy1/memory.limit_in_bytes":   "4096\n",
		"memory/roomy1/memory.failcnt":          "0\n",
		"memory/free1/memory.limit_in_bytes":    "9223372036854771712\n",
		"memory/garbled1/memory.limit_in_bytes": "much\n",
	})
	for cgroup, want := range map[string]Memory{
		"/reached": {4096, true, true}, "/roomy": {4096, true, false}, "/free": {}, "../../free": {},
		"/reached1": {0, true, true}, "/roomy1": {4096, true, false}, "/free1": {},
	} {
		if got, err := ReadMemory(root, cgroup); err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", cgroup, got, err, want)
		}
	}
	for _, cgroup := range []string{"/gone", "/garbled1"} {
		if _, err := ReadMemory(root, cgroup); err == nil {
			t.Errorf("%s: no error", cgroup)
		}
	}
}
