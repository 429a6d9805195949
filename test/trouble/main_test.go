//go:build linux

// Package trouble shows, under a real kubelet, that the shim's own trouble does not become the pods'.
package trouble

import (
	"errors"
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/gate"
	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func TestMain(m *testing.M) { node.Main(m) }

const sleeps = "exec sleep 3600"

// wantStarts runs a new healthy pod.
func wantStarts(t *testing.T, pods *kube.Namespace, pod *corev1.Pod) {
	t.Helper()
	pods.Create(pod)
	if pod = pods.WaitPod(pod.Name, kube.Running); kube.Restarted(pod) {
		t.Errorf("it was restarted: %s", kube.Describe(pod))
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	kube.Eventually(t, what, func() error {
		if !holds() {
			return errors.New("not yet")
		}
		return nil
	})
}

// awaitLine waits until a pod has written to a shared file.
func awaitLine(t *testing.T, file string) {
	t.Helper()
	await(t, "a line in "+file, func() bool { return gate.Count(file) > 0 })
}

// until is a script that waits for tell.
func until(file string) string {
	return fmt.Sprintf("until [ -e /shared/%s ]; do sleep 0.1; done", file)
}

func tell(t *testing.T, file string) {
	t.Helper()
	if err := os.WriteFile(gate.SharedDir+file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

func beginDelete(t *testing.T, n *node.Node, pods *kube.Namespace, name string) {
	t.Helper()
	if err := n.Do("DELETE", pods.Path("pods")+"/"+name, nil, nil); err != nil {
		t.Fatal(err)
	}
}
