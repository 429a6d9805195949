//go:build linux

package node

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/crishim/crishim/test/kube"
)

// Paths inside the node. They are the programs' defaults.
const (
	ContainerdSocket = "/run/containerd/containerd.sock"
	ShimSocket       = "/run/crishim/crishim.sock"
	StateDir         = "/var/lib/crishim"
	KubeletDir       = "/var/lib/kubelet"
	// SeccompDir holds the profiles of type Localhost.
	SeccompDir = KubeletDir + "/seccomp"
)

// Node is one test's handle on the package's node. Its methods fail that test on any error.
type Node struct {
	// Cluster is nil unless the handle came from Kubernetes.
	*kube.Cluster

	Containerd ContainerdDaemon
	Shim       ShimDaemon
	Kubelet    KubeletDaemon

	t       kube.T
	restore sync.Once
}

// level is how much of the node a test has asked for.
type level int

const (
	levelNone level = iota
	levelContainerd
	levelShim
	levelKubernetes
)

var booted struct {
	sync.Mutex
	level level
}

// Containerd returns the node with containerd running and the standard images present.
func Containerd(t kube.T) *Node {
	t.Helper()
	return boot(t, levelContainerd)
}

// Runtime returns the node with containerd and crishim running.
func Runtime(t kube.T) *Node {
	t.Helper()
	return boot(t, levelShim)
}

// Kubernetes returns the whole node, with a ready kubelet that goes through crishim.
func Kubernetes(t kube.T) *Node {
	t.Helper()
	n := boot(t, levelKubernetes)
	t.Cleanup(func() {
		if err := checkCanary(); err != nil {
			t.Errorf("%v", err)
		}
	})
	return n
}

// ControlPlane returns the node with only its control plane and its registry, for a worker that runs elsewhere.
func ControlPlane(t kube.T) *Node {
	t.Helper()
	n := boot(t, levelNone)
	booted.Lock()
	defer booted.Unlock()
	n.startControlPlane()
	_, err := registry()
	n.must(err)
	return n
}

func boot(t kube.T, want level) *Node {
	t.Helper()
	if errUnavailable != nil {
		if skipper, ok := t.(interface{ Skip(args ...any) }); ok && os.Getenv("CI") == "" {
			skipper.Skip("no private node: ", errUnavailable)
		}
		t.Fatalf("no private node: %v", errUnavailable)
	}
	n := &Node{t: t}
	n.Containerd = ContainerdDaemon{Daemon{n, containerd}}
	n.Shim = ShimDaemon{Daemon{n, shim}}
	n.Kubelet = KubeletDaemon{Daemon{n, kubelet}}

	booted.Lock()
	defer booted.Unlock()
	if want == levelKubernetes {
		n.startControlPlane()
	}
	if want > booted.level {
		n.settle(want)
		if booted.level == levelNone {
			n.pullStandardImages()
		}
		booted.level = want
	}
	return n
}

// settle brings the daemons of a level to their default settings, and stops the others.
func (n *Node) settle(want level) {
	n.t.Helper()
	if want < levelKubernetes {
		kubelet.stop()
	}
	if !containerd.atDefaults() {
		n.startContainerd(ContainerdConfig{})
	}
	if want < levelShim {
		shim.stop()
	} else if !shim.atDefaults() {
		n.startShim(nil)
		n.Shim.WaitReady()
	}
	if want == levelKubernetes && !kubelet.atDefaults() {
		n.startKubelet(KubeletConfig{})
	}
}

// disturb notes that this test changes a daemon.
func (n *Node) disturb() {
	n.restore.Do(func() {
		n.t.Cleanup(func() {
			booted.Lock()
			defer booted.Unlock()
			n.settle(booted.level)
		})
	})
}

func (n *Node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatalf("%v", err)
	}
}

// WriteFile writes a file in the node, making its directories. It is removed when the test ends.
// Only /etc, /run, /var/lib and /var/log are the node's own.
func (n *Node) WriteFile(path, content string) {
	n.t.Helper()
	n.must(writeFile(path, content))
	n.t.Cleanup(func() { _ = os.Remove(path) })
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

// Run runs a program, such as kubectl, crictl, ctr or Binary(), and returns all its output and its exit code.
func (n *Node) Run(program string, args ...string) (output string, exitCode int) {
	n.t.Helper()
	cmd := exec.Command(program, args...)
	text, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) {
		n.must(err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}
