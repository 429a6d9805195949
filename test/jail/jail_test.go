//go:build linux

package jail

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const scriptVariable = "JAIL_TEST_SCRIPT"

// With scriptVariable set, the test binary is a program that runs that script in a jail.
func TestMain(m *testing.M) {
	script := os.Getenv(scriptVariable)
	switch {
	case script == "":
		os.Exit(m.Run())
	case Resume():
		fmt.Println(syscall.Exec("/bin/sh", []string{"sh", "-ec", script}, os.Environ()))
		os.Exit(1)
	}
	os.Exit(Run())
}

func jailed(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	if err := Check(); err != nil && os.Getenv("CI") == "" {
		t.Skip("no jail here:", err)
	}
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), scriptVariable+"="+script, "TMPDIR="+t.TempDir())
	cmd.Stderr = os.Stderr
	return cmd
}

func TestChangesStayInside(t *testing.T) {
	name := fmt.Sprintf("crishim-jail-test-%d", os.Getpid())
	script := "hostname; cut -d: -f3 /proc/self/cgroup | grep -cvxE '/|/init' || true;"
	dirs := []string{"/etc", "/run", "/var/lib", "/var/log"}
	for _, dir := range dirs {
		script += "touch " + filepath.Join(dir, name) + ";"
	}
	// Only the file system's type is looked at: a write that got through would change the host.
	for _, key := range KubeletSysctls {
		script += "stat -f -c %T /proc/sys/" + key + ";"
	}
	output, err := jailed(t, script+"exit 7").Output()
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) || exit.ExitCode() != 7 {
		t.Errorf("the jail ended with %v, want exit code 7", err)
	}
	if want := Hostname + "\n0\n" + strings.Repeat("tmpfs\n", len(KubeletSysctls)); string(output) != want {
		t.Errorf("got %q, want %q", output, want)
	}
	for _, dir := range dirs {
		if path := filepath.Join(dir, name); os.Remove(path) == nil {
			t.Errorf("%s reached the host", path)
		}
	}
}

func TestNothingIsLeft(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			cmd := jailed(t, "setsid sleep 600 & echo $"+dirVariable+"; wait")
			pipe, err := cmd.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			output := bufio.NewReader(pipe)
			line, err := output.ReadString('\n')
			if err != nil {
				t.Fatal(err)
			}
			dir := strings.TrimSpace(line)
			if len(cgroupsNamed(filepath.Base(dir))) == 0 {
				t.Error("the jail has no cgroup")
			}
			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			// The pipe ends when the last process that holds it has gone: the keeper, and the daemon too.
			_, _ = io.Copy(io.Discard, output)
			if err := cmd.Wait(); err == nil {
				t.Error("an interrupted run succeeded")
			}
			if left := cgroupsNamed(filepath.Base(dir)); exists(dir) || len(left) > 0 {
				t.Errorf("the directory is left: %t; cgroups left: %v", exists(dir), left)
			}
		})
	}
}

func cgroupsNamed(name string) []string {
	var found []string
	_ = filepath.WalkDir(cgroupRoot, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == name {
			found = append(found, path)
		}
		return nil
	})
	return found
}

func TestDelegatingAncestor(t *testing.T) {
	const all = "cpuset cpu io memory pids"
	for name, test := range map[string]struct{ root, slice, wantDir, wantRoot string }{
		"a slice delegates":    {root: all, slice: all, wantDir: "user.slice", wantRoot: all},
		"only the root does":   {root: all, slice: "memory pids", wantRoot: all},
		"the root lacks a few": {root: "memory pids", slice: "memory pids", wantRoot: "+cpu +cpuset"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			for dir, enabled := range map[string]string{"": test.root, "user.slice": test.slice, "user.slice/a.scope": ""} {
				dir = filepath.Join(root, dir)
				if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/cgroup.subtree_control", []byte(enabled), 0o644)); err != nil {
					t.Fatal(err)
				}
			}
			dir, err := delegatingAncestor(root, "/user.slice/a.scope")
			if want := filepath.Join(root, test.wantDir); dir != want || err != nil {
				t.Errorf("got %s, %v; want %s", dir, err, want)
			}
			if written, _ := os.ReadFile(root + "/cgroup.subtree_control"); string(written) != test.wantRoot {
				t.Errorf("the root has %q, want %q", written, test.wantRoot)
			}
		})
	}
}
