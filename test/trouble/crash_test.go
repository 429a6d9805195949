//go:build linux

package trouble

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/gate"
	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func hasWarning(pods *kube.Namespace, name, text string) func() bool {
	return func() bool { return strings.Contains(kube.DescribeEvents(pods.Events(name)), text) }
}

func TestKillWhileContainersStartRunsEachProgramOnce(t *testing.T) {
	n := node.Kubernetes(t)
	starts := gate.Install(t, n)
	for mode, moment := range map[string]gate.Moment{"enforce": gate.BeforeProgram, "observe": gate.AfterProgram} {
		n.Shim.Start("--mode=" + mode)
		pods := n.Namespace(t)
		withInit := gate.Counted(mode+"-init", "true")
		withInit.Spec.InitContainers, withInit.Spec.Containers = withInit.Spec.Containers, kube.NewPod("").Spec.Containers
		withInit.Spec.InitContainers[0].Name = "init"
		all := []*corev1.Pod{gate.Counted(mode+"-stays", sleeps), gate.Counted(mode+"-ends", "true"), withInit}
		release := starts.Hold(moment, len(all), func() {
			for _, pod := range all {
				pods.Create(gate.Through(pod))
			}
		})
		n.Shim.Kill()
		n.Shim.Start("--mode=" + mode)
		// The kubelet takes the starts for failed, and asks for second copies.
		await(t, "the kubelet to try again", func() bool {
			return !slices.ContainsFunc(all, func(pod *corev1.Pod) bool {
				return !slices.ContainsFunc(pods.Events(pod.Name), func(e corev1.Event) bool { return e.Reason == "Pulled" && e.Count > 1 })
			})
		})
		release()
		for _, pod := range all {
			pod = pods.WaitPod(pod.Name, func(pod *corev1.Pod) bool { return kube.Running(pod) || kube.Succeeded(pod) })
			if runs := gate.Count(pod.Name); runs > 1 || kube.Restarted(pod) {
				t.Errorf("its program ran %d times: %s", runs, kube.Describe(pod))
			}
			awaitLine(t, pod.Name)
		}
	}
}

// With no keeper containerd cancels the start. The pod may fail, as it does when a
// kubelet dies at that moment, but its program is not run again.
func TestKillOfTheKeeperTooRunsNothingAgain(t *testing.T) {
	n := node.Kubernetes(t)
	starts := gate.Install(t, n)
	pods := n.Namespace(t)
	release := starts.Hold(gate.AfterProgram, 1, func() { pods.Create(gate.Through(gate.Counted("unkept", sleeps))) })
	awaitLine(t, "unkept")
	keepers := n.Shim.Children("keeper")
	n.Shim.Freeze()
	if len(keepers) != 1 || syscall.Kill(keepers[0], syscall.SIGKILL) != nil {
		t.Fatalf("the keepers are %v", keepers)
	}
	n.Shim.Kill()
	n.Shim.Start()
	release()
	pod := pods.WaitPod("unkept", func(pod *corev1.Pod) bool { return kube.Failed(pod) || kube.Running(pod) })
	if runs := gate.Count("unkept"); runs != 1 || kube.Restarted(pod) {
		t.Errorf("its program ran %d times: %s", runs, kube.Describe(pod))
	}
}

func TestKillWhilePodsShutDownLeavesThemTheirGrace(t *testing.T) {
	n := node.Kubernetes(t)
	start := n.Shim.HoldSocket()
	start()
	pods := n.Namespace(t)
	var names []string
	for i := range 3 {
		name := fmt.Sprint("slow-", i)
		pod := gate.Counted(name, fmt.Sprintf(`trap 'echo >>/shared/%[1]s-asked; %[2]s; echo >>/shared/%[1]s-done; exit' TERM; echo >>/shared/%[1]s-up; while :; do sleep 0.1; done`, name, until("finish")))
		pod.Spec.TerminationGracePeriodSeconds = new(int64(600))
		pods.Create(pod)
		names = append(names, name)
	}
	for _, name := range names {
		awaitLine(t, name+"-up")
		pods.WaitPod(name, kube.Running)
		beginDelete(t, n, pods, name)
		awaitLine(t, name+"-asked")
	}
	n.Shim.Kill()
	start()
	// The kubelet has gone on to the sandboxes before it gets to a new pod.
	wantStarts(t, pods, kube.NewPod("marker"))
	tell(t, "finish")
	await(t, "the pods to go", func() bool { return len(pods.Pods("")) == 1 })
	for _, name := range names {
		if gate.Count(name+"-done") != 1 {
			t.Errorf("%s was killed before it had finished", name)
		}
	}
}
