//go:build linux

// Package dist tests that what users download does crishim's job away from the checkout.
package dist

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/crishim/crishim/test/jail"
	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func TestMain(m *testing.M) { node.Main(m, "nfpm", "helm", "agent-image") }

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, output)
	}
	return string(output)
}

// explainsBadSysctl runs a binary as the node's shim, and gives it a pod to refuse and one to run.
func explainsBadSysctl(t *testing.T, binary string) {
	t.Helper()
	n := node.Kubernetes(t)
	n.Shim.StartCommand(exec.Command(binary, "serve"))
	if running, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", n.Shim.PID())); running != binary {
		t.Fatalf("the shim is %s (%v), want %s", running, err, binary)
	}
	pods := n.Namespace(t)
	pods.Create(kube.WithSysctl(kube.NewPod("broken"), "kernel.shm_rmid_forced", "hello"))
	pods.Create(kube.NewPod("healthy"))
	pod := pods.WaitPod("broken", kube.Failed)
	if _, failure := kube.Failure(pod); failure == nil || failure.Reason != "InvalidSysctl" {
		t.Errorf("want InvalidSysctl: %s", kube.Describe(pod))
	}
	pods.WaitPod("healthy", kube.Running)
}

func TestDeb(t *testing.T) {
	node.Kubernetes(t)
	if _, err := exec.LookPath("dpkg"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the deb cannot be installed here: there is no dpkg")
	}
	dist := t.TempDir()
	// Without -trimpath the build shares the tests' cache.
	run(t, node.Checkout(), "env", "DIST="+dist, "VERSION=v1.2.3", "PLATFORMS=linux/"+runtime.GOARCH, "BUILD_FLAGS=", "hack/dist/build")
	name := "crishim_1.2.3_linux_" + runtime.GOARCH
	checked := run(t, dist, "sha256sum", "--check", "SHA256SUMS")
	for _, format := range []string{".deb", ".rpm", ".tar.gz"} {
		if !strings.Contains(checked, name+format+": OK") {
			t.Errorf("no checksum of %s in:\n%s", name+format, checked)
		}
	}
	run(t, dist, "tar", "-xzf", name+".tar.gz", "crishim/crishim", "crishim/systemd/20-crishim.conf")
	plugin := "kubectl-" + name + ".tar.gz"
	run(t, dist, "tar", "-xzf", plugin)
	run(t, dist, "env", "PATH="+dist+":"+os.Getenv("PATH"), "kubectl", "crishim", "why")
	sum, _, _ := strings.Cut(run(t, dist, "sha256sum", plugin), " ")
	if krew := run(t, dist, "cat", "crishim.yaml"); !strings.Contains(krew, "/v1.2.3/"+plugin+"\n    sha256: "+sum+"\n    bin: kubectl-crishim\n") {
		t.Errorf("the krew manifest does not describe %s:\n%s", plugin, krew)
	}

	// dpkg's database is under /var/lib, which is the node's own already.
	if err := jail.Overlay("/usr"); err != nil {
		t.Fatal(err)
	}
	run(t, dist, "dpkg", "--install", name+".deb")
	if version := run(t, "/", "/usr/bin/crishim", "version"); !strings.Contains(version, "v1.2.3") {
		t.Errorf("the version is %q, want v1.2.3", version)
	}
	t.Run("serves", func(t *testing.T) { explainsBadSysctl(t, "/usr/bin/crishim") })
	run(t, "/", "dpkg", "--purge", "crishim")
	if _, err := os.Stat("/usr/bin/crishim"); !os.IsNotExist(err) {
		t.Errorf("after removal, /usr/bin/crishim gives %v", err)
	}
}

// The clone has only what is committed, so this finds a file that the build needs and git lacks.
func TestGoInstall(t *testing.T) {
	node.Kubernetes(t)
	clone, bin := filepath.Join(t.TempDir(), "crishim"), t.TempDir()
	// The checkout may belong to the user who ran sudo.
	run(t, "/", "git", "clone", "--quiet", "--upload-pack=git -c safe.directory='*' upload-pack", "file://"+node.Checkout(), clone)
	run(t, clone, "env", "GOBIN="+bin, "CGO_ENABLED=0", "go", "install", "./cmd/crishim")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	explainsBadSysctl(t, bin+"/crishim")
}
