package linux

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/containerd/containerd/api/types"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/loghint"
	"github.com/crishim/crishim/pkg/errors"
)

// stranger owns none of the files of a test.
const stranger = 987654

func smallImage(t testing.TB) string {
	dir := t.TempDir()
	for _, file := range []struct {
		name string
		mode fs.FileMode
	}{
		{".", fs.ModeDir | 0o755}, {"bin", fs.ModeDir | 0o755}, {"closed", fs.ModeDir | 0o700}, {"open", fs.ModeDir | 0o777},
		{"bin/tool", 0o755}, {"key", 0o600}, {"conf", 0o644}, {"open/mine", 0o666},
	} {
		name := filepath.Join(dir, file.name)
		err := os.MkdirAll(name, 0o700)
		if !file.mode.IsDir() && err == nil {
			_ = os.Remove(name)
			err = os.WriteFile(name, []byte("\x7fELF"), 0o600)
		}
		if err != nil || os.Chmod(name, file.mode.Perm()) != nil {
			t.Fatal(name, err)
		}
	}
	return dir
}

func containerOf(image string, process specs.Process) *container {
	process.Env = append(process.Env, "PATH=/bin")
	spec := &specs.Spec{Process: &process}
	root := func() (*evidence.Root, error) {
		return evidence.NewRoot([]*types.Mount{{Type: "bind", Source: image}}, spec)
	}
	return &container{spec: spec, openRoot: root, status: &cri.ContainerStatus{ExitCode: 1}, nodeArch: "amd64"}
}

func complain(t testing.TB, c *container, line string) errors.Diagnosis {
	diagnosis, _ := New(nil).checkComplaints(t.Context(), c, loghint.Find([]evidence.Line{{Text: line}}, evidence.Line{}.Time, true))
	return diagnosis
}

func TestComplaintsAreCheckedAgainstTheFiles(t *testing.T) {
	image := smallImage(t)
	for line, want := range map[string]string{
		"mkdir /bin/new/dir: permission denied":          "may not write to /bin,",
		"open /closed/a/b: permission denied":            "may not enter /closed,",
		"open /key: permission denied":                   "may not read /key,",
		"sh: /conf: Permission denied":                   "may not write to /conf,",
		"rm: can't remove '/conf': Permission denied":    "may not write to /,",
		"Cannot open log file '/bin/x.log'":              "may not write to /bin,",
		"setgid(33) failed (1: Operation not permitted)": "capabilities SETUID and SETGID",

		"open /open/new: permission denied":                  "",
		"open /open/mine: permission denied":                 "",
		"rm: can't remove '/open/mine': Permission denied":   "",
		"cannot read /conf: permission denied":               "",
		"Cannot open '/bin/absent.conf'":                     "",
		"/bin/tool: permission denied":                       "",
		"open /open/new: read-only file system":              "",
		"GET /api/users: permission denied":                  "",
		"/bin/absent: not found":                             "",
		"open /open/chown/x: Operation not permitted":        "",
		"the peer said: operation not permitted":             "",
		"Error: permission denied: '/closed/../../../etc/x'": "may not enter /closed,",
	} {
		got := complain(t, containerOf(image, specs.Process{User: specs.User{UID: stranger, GID: stranger}, Cwd: "/"}), line)
		if got.Known() != (want != "") || got.Known() && !got.Advisory || !strings.Contains(got.Message(), want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestRootWithItsCapabilitiesConfirmsNothing(t *testing.T) {
	root := specs.Process{Cwd: "/", Capabilities: &specs.LinuxCapabilities{Effective: []string{"CAP_DAC_OVERRIDE", "CAP_CHOWN"}}}
	for _, line := range []string{"open /closed/a: permission denied", "chown: /conf: Operation not permitted"} {
		if got := complain(t, containerOf(smallImage(t), root), line); got.Known() {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func FuzzLogTextStaysOutOfMessages(f *testing.F) {
	image := smallImage(f)
	f.Add("mkdir /bin/", ": permission denied")
	f.Add("chown ", ": operation not permitted")
	f.Add("", ": must be suid to work properly")
	f.Add("Cannot open log '/closed/", "'")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "hunter2"
		c := containerOf(image, specs.Process{User: specs.User{UID: stranger, GID: stranger}, Cwd: "/"})
		// A low port is checked against the sandbox, which takes containerd.
		c.spec.Process.Capabilities = &specs.LinuxCapabilities{Ambient: []string{"CAP_NET_BIND_SERVICE"}}
		if got := complain(t, c, before+secret+after); strings.Contains(got.String(), secret) {
			t.Errorf("got %s", got)
		}
	})
}

func TestStartFailures(t *testing.T) {
	const notFound = `exec: "x": executable file not found in $PATH`
	image := smallImage(t)
	for _, c := range []struct {
		name, text string
		process    specs.Process
		want       string
	}{
		{"a sound command", notFound, specs.Process{Args: []string{"tool"}}, ""},
		{"words that no rule knows", "it broke", specs.Process{Args: []string{"tol"}}, "nearest match is /bin/tool"},
		{"a transient fault", "ttrpc: closed", specs.Process{Args: []string{"tol"}}, ""},
		{"an empty word", notFound, specs.Process{Args: []string{""}}, "is empty"},
		{"an expanded variable", notFound, specs.Process{Args: []string{"tool -p hunter2"}, Env: []string{"PW=hunter2"}}, `"tool -p $(PW)"`},
		{"a flag with a value", notFound, specs.Process{Args: []string{"--password=hunter2"}}, `"--password", which is a flag`},
		{"a closed working directory", `chdir to cwd ("/closed") set in config.json failed: permission denied`,
			specs.Process{Args: []string{"tool"}, Cwd: "/closed", User: specs.User{UID: stranger, GID: stranger}}, "may not enter its working directory /closed"},
		{"a huge argument", "argument list too long", specs.Process{Args: []string{"tool", strings.Repeat("hunter2", 20000)}}, "Word 2 of command and args"},
		{"many variables", "argument list too long", specs.Process{Args: []string{"tool"}, Env: slices.Repeat([]string{"A_PORT=hunter2"}, 100000)}, "enableServiceLinks"},
		{"few variables", "argument list too long", specs.Process{Args: []string{"tool"}}, ""},
	} {
		got := containerOf(image, c.process).checkStart(errors.Explain(c.text))
		if got.Known() != (c.want != "") || !strings.Contains(got.Message(), c.want) || strings.Contains(got.Message(), "hunter2") {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFilesThatCannotBeReadConfirmNothing(t *testing.T) {
	c := containerOf(filepath.Join(t.TempDir(), "gone"), specs.Process{Args: []string{"tool"}, Cwd: "/"})
	if got := c.checkStart(errors.Suspect{}); got.Known() || c.err == nil {
		t.Errorf("got %q, %v", got, c.err)
	}
}

func TestSandboxKilledForMemory(t *testing.T) {
	for cgroupsPath, pod := range map[string]string{"/k/pod1/c": "k/pod1", "k-pod1.slice:cri-containerd:c": "k.slice/k-pod1.slice"} {
		for events, want := range map[string]errors.Reason{"max 4": errors.MemoryLimitTooLow, "max 0": ""} {
			c := containerOf(t.TempDir(), specs.Process{})
			c.spec.Linux = &specs.Linux{CgroupsPath: cgroupsPath, Resources: &specs.LinuxResources{Memory: &specs.LinuxMemory{Limit: new(int64(256 << 10))}}}
			c.cgroupRoot = t.TempDir()
			dir := filepath.Join(c.cgroupRoot, pod)
			c.failed(os.MkdirAll(dir, 0o755))
			c.failed(os.WriteFile(dir+"/memory.max", []byte("262144"), 0o644))
			c.failed(os.WriteFile(dir+"/memory.events", []byte(events), 0o644))
			if got := c.checkStart(errors.Explain(`sandbox container "x" is not running`)); got.Reason != want || c.err != nil {
				t.Errorf("%s, %s: got %q, %v", cgroupsPath, events, got, c.err)
			}
		}
	}
}
