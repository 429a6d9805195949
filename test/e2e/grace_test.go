//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

const allowAll = `{"defaultAction": "SCMP_ACT_ALLOW"}`

func withProfile(name, profile string, policy corev1.RestartPolicy) *corev1.Pod {
	pod := kube.NewPod(name)
	pod.Spec.RestartPolicy = policy
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: &profile},
	}
	return pod
}

func waitsWith(text string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		statuses := kube.Statuses(pod)
		return len(statuses) > 0 && statuses[0].State.Waiting != nil && strings.Contains(statuses[0].State.Waiting.Message, text)
	}
}

func TestProfileThatArrivesLateLetsThePodStart(t *testing.T) {
	t.Parallel()
	n := node.Kubernetes(t)
	pods := n.Namespace(t)
	pods.Create(withProfile("patient", "in-time.json", corev1.RestartPolicyNever))
	pods.WaitPod("patient", waitsWith("SeccompProfileNotFound"))
	n.WriteFile(node.SeccompDir+"/in-time.json", allowAll)
	if pod := pods.WaitPod("patient", kube.Running); kube.Restarted(pod) {
		t.Errorf("it was restarted: %s", kube.Describe(pod))
	}
}

func TestNothingWaitsForEverAndRestartingPodsRecover(t *testing.T) {
	n := node.Kubernetes(t)
	// A runtime that fails in words that no rule knows.
	n.WriteFile("/run/odd-runtime", "#!/bin/sh\nfor word; do [ \"$last\" != --log ] || log=$word; last=$word; done\n"+
		`[ -z "$log" ] || echo '{"level":"error","msg":"the moon is in the wrong phase"}' >>"$log"`+"\nexit 1\n")
	n.Run("chmod", "+x", "/run/odd-runtime")
	odd := node.Handler{Name: "odd", Binary: "/run/odd-runtime"}
	n.Containerd.Start(node.ContainerdConfig{Handlers: []node.Handler{odd}})
	n.Shim.Start("--node-fault-grace=5s", "--stuck-deadline=8s")
	n.EnsureRuntimeClass(t, "late", "late")
	n.EnsureRuntimeClass(t, "odd", "odd")

	pods := n.Namespace(t)
	pods.Create(withProfile("once", "too-late.json", corev1.RestartPolicyNever))
	pods.Create(withProfile("container", "too-late.json", corev1.RestartPolicyAlways))
	stuck, sandbox, withInit, withSidecar := kube.NewPod("stuck"), kube.NewPod("sandbox"), kube.NewPod("init"), kube.NewPod("sidecar")
	stuck.Spec.RuntimeClassName = new("odd")
	pods.Create(stuck)
	sandbox.Spec.RestartPolicy, withInit.Spec.RestartPolicy = corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure
	withInit.Spec.InitContainers = []corev1.Container{{Name: "first", Image: sandbox.Spec.Containers[0].Image, Command: []string{"true"}}}
	withSidecar.Spec.InitContainers = []corev1.Container{{Name: "first", Image: sandbox.Spec.Containers[0].Image, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
	for _, pod := range []*corev1.Pod{sandbox, withInit, withSidecar} {
		pod.Spec.RuntimeClassName = new("late")
		pods.Create(pod)
	}

	wantFailure(t, pods.WaitPod("once", kube.Failed), "SeccompProfileNotFound", 69)
	if state := wantFailure(t, pods.WaitPod("stuck", kube.Failed), "StartDeadlineExceeded", 69); !strings.Contains(state.Message, "wrong phase") {
		t.Errorf("the message lacks the last error: %s", state.Message)
	}
	restarting := map[string]string{
		"container": "SeccompProfileNotFound", "sandbox": "RuntimeHandlerNotFound", "init": "RuntimeHandlerNotFound", "sidecar": "RuntimeHandlerNotFound",
	}
	for name, reason := range restarting {
		wantFailure(t, pods.WaitPod(name, hasFailure), reason, 69)
	}

	n.Shim.Kill()
	n.WriteFile(node.SeccompDir+"/too-late.json", allowAll)
	n.Containerd.Start(node.ContainerdConfig{Handlers: []node.Handler{odd, {Name: "late"}}})
	n.Shim.Start()
	for name := range restarting {
		pod := pods.WaitPod(name, kube.Running)
		kube.Eventually(t, name+"'s address in its hosts file", func() error {
			hosts, _ := n.Run("kubectl", "exec", "-n", pods.Name, name, "-c", "app", "--", "cat", "/etc/hosts")
			if address := pods.Pod(name).Status.PodIP; address == "" || !strings.Contains(hosts, address) {
				return fmt.Errorf("address %q, hosts %q", address, hosts)
			}
			return nil
		})
		if sandboxes := n.Direct().Sandboxes(string(pod.UID)); len(sandboxes) != 1 {
			t.Errorf("%s has real sandboxes %v", name, sandboxes)
		}
	}
	wantFailure(t, pods.Pod("once"), "SeccompProfileNotFound", 69)
}

func TestPodThatRanWithoutTheShimOutlivesItsOldStandIn(t *testing.T) {
	n := node.Kubernetes(t)
	n.Shim.Start("--node-fault-grace=1ms")
	n.EnsureRuntimeClass(t, "later", "later")
	pods, pod := n.Namespace(t), kube.NewPod("app")
	pod.Spec.RestartPolicy, pod.Spec.RuntimeClassName = corev1.RestartPolicyAlways, new("later")
	pods.Create(pod)
	pods.WaitPod("app", hasFailure)

	n.Kubelet.Stop()
	n.Containerd.Start(node.ContainerdConfig{Handlers: []node.Handler{{Name: "later"}}})
	n.Kubelet.Start(node.KubeletConfig{Direct: true})
	pod = pods.WaitPod("app", kube.Running)
	before := n.Direct().Containers(string(pod.UID))

	n.Kubelet.Start(node.KubeletConfig{})
	// Once a new pod runs, the kubelet has synced the old one too.
	pods.Create(kube.NewPod("marker"))
	pods.WaitPod("marker", kube.Running)
	if events := pods.Events("app"); slices.ContainsFunc(events, func(event corev1.Event) bool { return event.Reason == "Killing" }) {
		t.Errorf("the kubelet killed the pod: %v", events)
	}
	if after := n.Direct().Containers(string(pod.UID)); len(after) != 1 || !proto.Equal(after[0], before[0]) {
		t.Errorf("containers were %v and are %v", before, after)
	}
}
