//go:build linux

// Package gate holds a pod's start at a chosen moment, so that a fault can be
// aimed at it. It is a runtime handler that wraps the real OCI runtime.
package gate

import (
	"errors"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

// Moment is a point in a pod's start.
type Moment string

// The moments.
const (
	InSandbox     Moment = "before-sandbox-start"
	BeforeProgram Moment = "before-container-start"
	// AfterProgram is when the program has begun, and containerd has not been told.
	AfterProgram Moment = "after-container-start"
)

const (
	name = "gated"
	dir  = "/run/gate/"
)

const wrapper = `#!/bin/sh
for word; do verb=$id; id=$word; done
[ "$verb" = start ] || exec RUNTIME "$@"
kind=container
! grep -q 'container-type": *"sandbox' "/run/containerd/io.containerd.runtime.v2.task/k8s.io/$id/config.json" || kind=sandbox
hold() {
  [ ! -e "DIR$1" ] || echo "$id" >>"DIR$1.held"
  while [ -e "DIR$1" ]; do sleep 0.05; done
}
hold "before-$kind-start"
RUNTIME "$@" || exit
hold "after-$kind-start"
`

// Gate belongs to one test.
type Gate struct {
	// Config is containerd's, for a test that restarts it.
	Config node.ContainerdConfig
	t      kube.T
}

// Install restarts containerd with the handler.
func Install(t kube.T, n *node.Node) *Gate {
	t.Helper()
	runtime := "runc"
	if node.Stack() == "crun" {
		runtime = "crun"
	}
	// Under the real runtime's name, the shim knows that the handler uses the node's kernel.
	n.WriteFile(dir+runtime, strings.NewReplacer("RUNTIME", runtime, "DIR", dir).Replace(wrapper))
	g := &Gate{node.ContainerdConfig{Handlers: []node.Handler{{Name: name, Binary: dir + runtime}}}, t}
	g.must(os.Chmod(dir+runtime, 0o755))
	n.Containerd.Start(g.Config)
	n.EnsureRuntimeClass(t, name, name)
	return g
}

// Through sends a pod through the gate.
func Through(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.RuntimeClassName = new(name)
	return pod
}

// Hold shuts the gate, calls launch, and returns when that many starts wait at the moment.
func (g *Gate) Hold(at Moment, starts int, launch func()) (release func()) {
	g.t.Helper()
	file := dir + string(at)
	g.must(errors.Join(os.WriteFile(file+".held", nil, 0o600), os.WriteFile(file, nil, 0o600)))
	release = func() { _ = os.Remove(file) }
	g.t.Cleanup(release)
	launch()
	kube.Eventually(g.t, "starts to reach "+string(at), func() error {
		held, err := os.ReadFile(file + ".held")
		if waiting := strings.Count(string(held), "\n"); waiting < starts {
			return errors.Join(err, fmt.Errorf("%d of %d have", waiting, starts))
		}
		return nil
	})
	return release
}

func (g *Gate) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatalf("gate: %v", err)
	}
}
