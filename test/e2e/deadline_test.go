//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/image"
	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func withDeadline(pod *corev1.Pod, deadline string) *corev1.Pod {
	pod.Annotations = map[string]string{"crishim/start-deadline": deadline}
	return pod
}

func withImage(name, ref string, policy corev1.RestartPolicy) *corev1.Pod {
	pod := kube.NewPod(name, "sleep", "3600")
	pod.Spec.RestartPolicy, pod.Spec.Containers[0].Image = policy, ref
	return pod
}

func TestDeadlineEndsAPullAndThePodRunsOnceTheImageExists(t *testing.T) {
	t.Parallel()
	n := node.Kubernetes(t)
	pods := n.Namespace(t)
	late := image.Image{Name: "late-for-its-deadline"}
	const logins = `{"auths": {"crishim.test": {"username": "%s", "password": "hunter2"}}}`
	once := withDeadline(withImage("once", late.Ref(), corev1.RestartPolicyNever), "1s")
	for _, user := range []string{"first", "second"} {
		secret := &corev1.Secret{Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: fmt.Sprintf(logins, user)}}
		secret.Name = user
		pods.Create(secret)
		once.Spec.ImagePullSecrets = append(once.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: user})
	}
	pods.Create(once)
	pods.Create(withDeadline(withImage("always", late.Ref(), corev1.RestartPolicyAlways), "1s"))
	pods.Create(withImage("patient", late.Ref(), corev1.RestartPolicyNever))
	pods.Create(withDeadline(withImage("mistyped", late.Ref(), corev1.RestartPolicyNever), "soon"))

	if end := wantFailure(t, pods.WaitPod("once", kube.Failed), "ImageNotFound", 69); !strings.Contains(end.Message, late.Ref()) {
		t.Errorf("the message does not name the image: %s", end.Message)
	}
	wantFailure(t, pods.WaitPod("always", hasFailure), "ImageNotFound", 69)
	n.OfferImage(late)
	for _, name := range []string{"always", "patient", "mistyped"} {
		if pod := pods.WaitPod(name, kube.Running); name != "always" && kube.Restarted(pod) || strings.Contains(kube.Statuses(pod)[0].ImageID, ".invalid") {
			t.Errorf("%s, with image %s", kube.Describe(pod), kube.Statuses(pod)[0].ImageID)
		}
	}
	if len(n.Shim.LogLines(`"action":"ignore"`, `"pod":"mistyped"`, "not a duration")) == 0 {
		t.Error("the bad deadline was not reported")
	}
}

// The policy is the one in docs/stand-ins.md.
func TestJobTellsABrokenSpecFromAMissedDeadline(t *testing.T) {
	t.Parallel()
	pods := node.Kubernetes(t).Namespace(t)
	rule := func(action batchv1.PodFailurePolicyAction, code int32) batchv1.PodFailurePolicyRule {
		return batchv1.PodFailurePolicyRule{
			Action:      action,
			OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpIn, Values: []int32{code}},
		}
	}
	cases := map[string]struct {
		pod    *corev1.Pod
		failed int32
		reason string
	}{
		"spec":     {withBadSysctl("spec", corev1.RestartPolicyNever), 1, batchv1.JobReasonPodFailurePolicy},
		"deadline": {withDeadline(withProfile("deadline", "never.json", corev1.RestartPolicyNever), "1s"), 2, batchv1.JobReasonBackoffLimitExceeded},
	}
	for _, c := range cases {
		job := kube.NewJob(c.pod)
		job.Spec.BackoffLimit = new(int32(1))
		job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{
			rule(batchv1.PodFailurePolicyActionFailJob, 78), rule(batchv1.PodFailurePolicyActionCount, 69),
		}}
		pods.Create(job)
	}
	for name, c := range cases {
		if ended := pods.WaitJob(name, batchv1.JobFailed).Status; ended.Failed != c.failed || ended.Conditions[0].Reason != c.reason {
			t.Errorf("the Job %s ended as %s", name, ended.String())
		}
	}
	wantFailure(t, &pods.Pods("app=deadline")[0], "SeccompProfileNotFound", 69)
}

func TestMissingCNIPluginEndsNoPodAndShowsAsABrokenNode(t *testing.T) {
	n := node.Kubernetes(t)
	n.Shim.Start("--metrics-address=127.0.0.1:9464")
	pods := n.Namespace(t)
	n.EnsureRuntimeClass(t, "mistyped", "mistyped")
	for i := range 3 {
		pod := kube.NewPod(fmt.Sprint("tenant-", i))
		pod.Spec.RuntimeClassName = new("mistyped")
		pods.Create(pod)
		waitForText(t, func() string { return kube.DescribeEvents(pods.Events(pod.Name)) }, "RuntimeHandlerNotFound")
	}
	if text, code := n.Run(node.Binary(), "health"); code != 0 {
		t.Errorf("one tenant's RuntimeClass has condemned the node: %s", text)
	}

	repair := n.BreakCNI()
	pods.Create(kube.NewJob(kube.NewPod("job", "true")))
	pods.Create(kube.NewPod("never"))
	pods.Create(kube.NewPod("third"))
	waitForText(t, page(t, "/metrics"), "crishim_node_broken 1", "crishim_kubelet_connected 1")
	for command, want := range map[string]int{"health": 1, "doctor": 1, "status": 0} {
		if text, code := n.Run(node.Binary(), command); code != want || !strings.Contains(text, "CNIPluginNotFound") {
			t.Errorf("%s exits %d: %s", command, code, text)
		}
	}
	text, _ := n.Run(node.Binary(), "status", "-n", pods.Name, "--pod=tenant")
	if !strings.HasPrefix(text, "THIS NODE CAN START NO POD") || strings.Contains(text, "/never") || !strings.Contains(text, "/tenant-1") {
		t.Errorf("status with a filter:\n%s", text)
	}
	// With no streak on record, no length of time can end them.
	if records := recordsOf(pods.Pod("never")); len(records) > 0 {
		t.Errorf("the fault is being timed: %v", records)
	}
	repair()
	pods.WaitPod("never", kube.Running)
	pods.WaitJob("job", batchv1.JobComplete)
	if text, code := n.Run(node.Binary(), "health"); code != 0 {
		t.Errorf("after the repair: %s", text)
	}
}

func TestWithAGraceARestartingPodIsNeverInBackOff(t *testing.T) {
	n := node.Kubernetes(t)
	n.Shim.Start("--node-fault-grace=1ms")
	n.EnsureRuntimeClass(t, "mended", "mended")
	pods := n.Namespace(t)
	sandbox := kube.NewPod("sandbox")
	sandbox.Spec.RestartPolicy, sandbox.Spec.RuntimeClassName = corev1.RestartPolicyAlways, new("mended")
	pods.Create(sandbox)
	pods.Create(withProfile("container", "mended.json", corev1.RestartPolicyAlways))
	for _, name := range []string{"sandbox", "container"} {
		pods.WaitPod(name, func(pod *corev1.Pod) bool { return hasFailure(pod) && kube.Statuses(pod)[0].RestartCount >= 3 })
	}
	n.WriteFile(node.SeccompDir+"/mended.json", allowAll)
	n.Containerd.Start(node.ContainerdConfig{Handlers: []node.Handler{{Name: "mended"}}})
	for _, name := range []string{"sandbox", "container"} {
		pods.WaitPod(name, kube.Running)
		// The kubelet may back off once, for ten seconds, from the first stand-in.
		if slices.ContainsFunc(pods.Events(name), func(event corev1.Event) bool { return event.Reason == "BackOff" && event.Count > 1 }) {
			t.Errorf("%s was in back-off:\n%s", name, kube.DescribeEvents(pods.Events(name)))
		}
	}
}
