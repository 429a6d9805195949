//go:build linux

package chaos

import (
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/test/kube"
)

// churn says what a round's faults may do to pods with or without the shim.
type churn struct {
	// runtimeFails: a start that containerd or the kubelet leaves unfinished fails.
	runtimeFails bool
	// rulesFail: a container that exits meanwhile goes without its diagnosis.
	rulesFail bool
}

// A pod's label says how it must end.
const (
	outcomeLabel = "outcome"
	runs         = "runs"
)

func labelled(pod *corev1.Pod, outcome string) *corev1.Pod {
	if pod.Labels == nil {
		pod.Labels = map[string]string{}
	}
	pod.Labels[outcomeLabel] = outcome
	return pod
}

// The kinds of pod. The ordered one exits at once unless it has both its sysctls.
func plain(name string) *corev1.Pod { return labelled(kube.NewPod(name), runs) }

func ordered(name string) *corev1.Pod {
	pod := kube.NewPod(name, "sh", "-c", `cd /proc/sys/net/ipv4 && grep -q ^500 ip_local_port_range && grep -qx 100 ip_unprivileged_port_start && exec sleep 3600`)
	kube.WithSysctl(pod, "net.ipv4.ip_local_port_range", "500 60000")
	return labelled(kube.WithSysctl(pod, "net.ipv4.ip_unprivileged_port_start", "100"), runs)
}

func badSysctl(name string) *corev1.Pod {
	return labelled(kube.WithSysctl(kube.NewPod(name), "kernel.shm_rmid_forced", "hello"), "InvalidSysctl")
}

func badScript(name string) *corev1.Pod {
	return labelled(kube.NewPod(name, "/app/crlf.sh"), "InvalidScript")
}

func badUser(name string) *corev1.Pod {
	pod := kube.NewPod(name)
	pod.Spec.Containers[0].Image = "crishim.test/ghostuser:1"
	return labelled(pod, "UnknownUser")
}

func (r *run) create(kinds ...func(string) *corev1.Pod) {
	r.Helper()
	for _, kind := range kinds {
		r.counts["pods"]++
		r.pods.Create(kind(fmt.Sprint("pod-", r.counts["pods"])))
	}
}

func (r *run) createOneOfEach() {
	r.Helper()
	r.create(plain, ordered, badSysctl, badScript, badUser)
}

func (r *run) startSteadyPods() {
	r.Helper()
	always := plain("steady-always")
	always.Spec.RestartPolicy = corev1.RestartPolicyAlways
	all := []*corev1.Pod{always, plain("steady-never"), ordered("steady-ordered")}
	for _, pod := range all {
		delete(pod.Labels, outcomeLabel)
		r.pods.Create(pod)
	}
	for _, pod := range all {
		r.steady[pod.Name] = kube.Statuses(r.pods.WaitPod(pod.Name, kube.Running))[0].ContainerID
	}
}

// round starts pods under a fault, and checks all pods once it is over. Failed
// pods stay for one more round, to show that their verdicts outlive it.
func (r *run) round(name string, allowed churn, fault func()) {
	r.Helper()
	r.Log(name)
	earlier := r.pods.Pods(outcomeLabel)
	r.createOneOfEach()
	fault()
	r.node.Shim.WaitReady()

	r.wantVerdicts()
	gone := map[string]bool{}
	for i := range earlier {
		gone[earlier[i].Name] = true
		r.delete(earlier[i].Name)
	}
	for _, pod := range r.pods.Pods(outcomeLabel) {
		if !gone[pod.Name] {
			r.judge(name, allowed, r.pods.WaitPod(pod.Name, settled))
		}
	}
	if r.recordsLost {
		clear(r.verdicts)
		r.recordsLost = false
	}
	for pod, id := range r.steady {
		if now := r.pods.WaitPod(pod, kube.Running); kube.Statuses(now)[0].ContainerID != id || kube.Restarted(now) {
			r.Fatalf("%s: a steady pod was restarted: %s", name, kube.Describe(now))
		}
	}
}

// wantVerdicts asks the shim again for the verdicts of the last round.
func (r *run) wantVerdicts() {
	r.Helper()
	client := r.node.Shimmed()
	defer client.Conn.Close()
	for id, want := range r.verdicts {
		reply, err := client.ContainerStatus(r.Context(), &cri.ContainerStatusRequest{ContainerId: id})
		if reply.GetStatus().GetReason() != want {
			r.Errorf("the verdict %s has become %v, %v", want, reply, err)
		}
		r.counts["verdicts checked after a fault"]++
	}
	clear(r.verdicts)
}

func settled(pod *corev1.Pod) bool {
	return kube.Failed(pod) || pod.Labels[outcomeLabel] == runs && kube.Running(pod)
}

func (r *run) judge(round string, allowed churn, pod *corev1.Pod) {
	r.Helper()
	want := pod.Labels[outcomeLabel]
	_, failure := kube.Failure(pod)
	switch {
	case want == runs && failure == nil:
		if kube.Restarted(pod) && allowed.runtimeFails {
			r.counts["restarts counted for containerd's or the kubelet's own end"]++
		} else if kube.Restarted(pod) {
			r.Errorf("%s: a healthy pod has restarted: %s", round, kube.Describe(pod))
		}
		r.counts["healthy pods that ran"]++
	case failure != nil && failure.Reason == want:
		r.counts["broken pods with their reason"]++
		r.verdicts[strings.TrimPrefix(failure.ContainerID, "containerd://")] = want
	case failure != nil && allowed.runtimeFails && failure.ExitCode != 78 && failure.ExitCode != 69 && failure.ExitCode != 1:
		r.counts["starts broken by containerd's or the kubelet's own end"]++
		r.Logf("%s: %s", round, kube.Describe(pod))
	case failure != nil && allowed.rulesFail && want == "InvalidScript" && failure.Reason == "Error":
		r.counts["exits left unexplained by a panic"]++
	default:
		r.Errorf("%s: want %s, got %s", round, want, kube.Describe(pod))
	}
}

func (r *run) delete(pod string) {
	r.Helper()
	if err := r.node.Do(http.MethodDelete, r.pods.Path("pods")+"/"+pod, nil, nil); !kube.HasStatus(err, http.StatusNotFound) {
		r.must(err)
	}
}

// removePods deletes all pods, and then does what the kubelet's garbage
// collection would within a minute.
func (r *run) removePods() {
	r.Helper()
	clear(r.verdicts)
	for _, pod := range r.pods.Pods("") {
		r.delete(pod.Name)
	}
	kube.Eventually(r, "all pods to go", func() error {
		if left := r.pods.Pods(""); len(left) > 0 {
			return fmt.Errorf("left: %s", kube.Describe(&left[0]))
		}
		return nil
	})
	client := r.node.Shimmed()
	defer client.Conn.Close()
	for _, sandbox := range client.Sandboxes("") {
		client.Remove(sandbox.GetId())
	}
	// These have lost their sandbox's record.
	for _, container := range client.Containers("") {
		_, err := client.RemoveContainer(r.Context(), &cri.RemoveContainerRequest{ContainerId: container.GetId()})
		r.must(err)
	}
}
