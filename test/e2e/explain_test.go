//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func TestExplainReadsKubectlAndStandIns(t *testing.T) {
	t.Parallel()
	n := node.Kubernetes(t)
	pods := n.Namespace(t)
	pods.Create(kube.WithSysctl(kube.NewPod("broken"), "kernel.shm_rmid_forced", "hello"))
	pods.Create(kube.NewPod("healthy"))
	pods.WaitPod("broken", kube.Failed)
	pods.WaitPod("healthy", kube.Running)
	for script, want := range map[string]int{
		`kubectl get pods -n "$1" -o json | "$0" explain -`:        1,
		`kubectl get pods -n "$1" -o yaml | "$0" explain -`:        1,
		`kubectl get pods -n "$1" -o yaml | "$0" check -`:          1,
		`kubectl get pod -n "$1" healthy -o json | "$0" explain -`: 0,
		`"$0" explain "$1/broken"`:                                 1,
		`"$0" explain "$1/healthy"`:                                0,
	} {
		output, code := n.Run("sh", "-c", script, node.Binary(), pods.Name)
		if named := strings.Contains(output, "InvalidSysctl") && strings.Contains(output, `"hello"`); code != want || named != (want == 1) {
			t.Errorf("%s: exit %d\n%s", script, code, output)
		}
	}
	if output, _ := n.Run("sh", "-c", `kubectl describe pod -n "$1" broken | "$0" explain -`, node.Binary(), pods.Name); !strings.Contains(output, `"hello"`) {
		t.Errorf("kubectl describe:\n%s", output)
	}
}
