//go:build linux

package trouble

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
			if mode == "enforce" {
				awaitLogLink(t, pod)
			}
		}
	}
}

// awaitLogLink waits until a log collector would find the log of a pod's first container.
func awaitLogLink(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	first := kube.Statuses(pod)[0]
	link := fmt.Sprintf("/var/log/containers/%s_%s_%s-%s.log", pod.Name, pod.Namespace, first.Name, strings.TrimPrefix(first.ContainerID, "containerd://"))
	await(t, link, func() bool {
		log, _ := filepath.EvalSymlinks(link)
		return strings.HasSuffix(log, string(pod.UID)+"/"+first.Name+"/0.log")
	})
}

func hook(script string) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", script}}}
}

func TestKillBetweenCreateAndStartCountsNoRestart(t *testing.T) {
	n := node.Kubernetes(t)
	start := n.Shim.HoldSocket()
	start()
	// containerd reads a seccomp profile as it creates the container, so a pipe in its place holds that call.
	profile, allowAll := node.SeccompDir+"/held.json", `{"defaultAction": "SCMP_ACT_ALLOW"}`
	n.WriteFile(profile+".plain", allowAll)
	if err := syscall.Mkfifo(profile, 0o600); err != nil {
		t.Fatal(err)
	}
	pods, pod := n.Namespace(t), gate.Counted("unstarted", sleeps)
	app := &pod.Spec.Containers[0]
	app.SecurityContext = &corev1.SecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: "Localhost", LocalhostProfile: new("held.json")}}
	app.Lifecycle = &corev1.Lifecycle{PostStart: hook("echo >>/shared/unstarted-hook")}
	pods.Create(pod)
	var pipe *os.File
	await(t, "containerd to open the profile", func() bool {
		pipe, _ = os.OpenFile(profile, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	n.Shim.Freeze()
	_, err := pipe.WriteString(allowAll)
	if err = errors.Join(err, os.Rename(profile+".plain", profile), pipe.Close()); err != nil {
		t.Fatal(err)
	}
	direct, uid := n.Direct(), string(pods.Pods("")[0].UID)
	await(t, "the container", func() bool { return len(direct.Containers(uid)) == 1 })
	n.Shim.Kill()
	start()

	pod = pods.WaitPod(pod.Name, kube.Running)
	awaitLine(t, pod.Name)
	if made := len(direct.Containers(uid)); kube.Restarted(pod) || made != 1 || gate.Count(pod.Name) != 1 || gate.Count("unstarted-hook") != 1 {
		t.Errorf("%d containers, %d runs and %d of the hook: %s", made, gate.Count(pod.Name), gate.Count("unstarted-hook"), kube.Describe(pod))
	}
	awaitLogLink(t, pod)
}

func TestKillDuringAPostStartHookLosesNoPod(t *testing.T) {
	n := node.Kubernetes(t)
	start := n.Shim.HoldSocket()
	start()
	pods, pod := n.Namespace(t), gate.Counted("hooked", "trap exit TERM; while :; do sleep 0.1; done")
	pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{
		PostStart: hook("echo >>/shared/hooked-began; " + until("hook-may-end") + "; echo >>/shared/hooked-ended"),
		PreStop:   hook("echo >>/shared/hooked-prestop"),
	}
	pods.Create(pod)
	awaitLine(t, "hooked-began")
	n.Shim.Kill()
	start()
	await(t, "the kubelet to give up on the hook", hasWarning(pods, pod.Name, "FailedPostStartHook"))
	wantStarts(t, pods, kube.NewPod("marker"))
	tell(t, "hook-may-end")
	pod = pods.WaitPod(pod.Name, func(pod *corev1.Pod) bool { return kube.Running(pod) || kube.Failed(pod) })
	if !kube.Running(pod) || gate.Count("hooked") != 1 || gate.Count("hooked-began") != 1 || gate.Count("hooked-prestop") != 0 {
		t.Fatalf("%d runs, %d of postStart and %d of preStop: %s", gate.Count("hooked"), gate.Count("hooked-began"), gate.Count("hooked-prestop"), kube.Describe(pod))
	}
	awaitLine(t, "hooked-ended")
	beginDelete(t, n, pods, pod.Name)
	awaitLine(t, "hooked-prestop")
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
