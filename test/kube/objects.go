package kube

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crishim/crishim/test/image"
)

// NewPod describes a pod that never restarts, with one container "app" of image.Box.
// Without a command it sleeps. Sysctls and the rest can be set on the result.
func NewPod(name string, command ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "app", Image: image.Box, Command: command}},
		},
	}
}

// WithSysctl adds a sysctl to a pod, and returns the pod.
func WithSysctl(pod *corev1.Pod, name, value string) *corev1.Pod {
	if pod.Spec.SecurityContext == nil {
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{}
	}
	pod.Spec.SecurityContext.Sysctls = append(pod.Spec.SecurityContext.Sysctls, corev1.Sysctl{Name: name, Value: value})
	return pod
}

// NewJob describes a Job that runs a pod once.
func NewJob(pod *corev1.Pod) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: template(pod)},
	}
}

// NewDeployment describes a Deployment of a pod.
func NewDeployment(pod *corev1.Pod, replicas int32) *appsv1.Deployment {
	restarting := template(pod)
	restarting.Spec.RestartPolicy = corev1.RestartPolicyAlways
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: restarting},
	}
}

func template(pod *corev1.Pod) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
}

// Running reports whether all of a pod's containers run.
func Running(pod *corev1.Pod) bool {
	stopped := func(s corev1.ContainerStatus) bool { return s.State.Running == nil }
	return pod.Status.Phase == corev1.PodRunning && !slices.ContainsFunc(pod.Status.ContainerStatuses, stopped)
}

// Failed reports whether a pod's phase is Failed.
func Failed(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }

// Succeeded reports whether a pod's phase is Succeeded.
func Succeeded(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

// Restarted reports whether any of a pod's containers has been restarted.
func Restarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(Statuses(pod), func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 })
}

// Statuses lists the statuses of a pod's init containers and then of its other containers.
func Statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// Failure finds the first container whose present or last state is a non-zero exit. It may return nil.
func Failure(pod *corev1.Pod) (container string, state *corev1.ContainerStateTerminated) {
	for _, status := range Statuses(pod) {
		for _, state := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if state != nil && state.ExitCode != 0 {
				return status.Name, state
			}
		}
	}
	return "", nil
}

// Describe gives a pod's state for a failure message.
func Describe(pod *corev1.Pod) string {
	text := strings.TrimSpace(fmt.Sprintf("pod %s is %s %s %s", pod.Name, pod.Status.Phase, pod.Status.Reason, pod.Status.Message))
	lines := []string{text}
	for _, status := range Statuses(pod) {
		lines = append(lines, fmt.Sprintf("  %s (%d restarts): %s; before: %s",
			status.Name, status.RestartCount, describeState(status.State), describeState(status.LastTerminationState)))
	}
	return strings.Join(lines, "\n")
}

func describeState(state corev1.ContainerState) string {
	switch {
	case state.Running != nil:
		return "running"
	case state.Waiting != nil:
		return fmt.Sprintf("waiting, %s %q", state.Waiting.Reason, state.Waiting.Message)
	case state.Terminated != nil:
		return fmt.Sprintf("exit %d, %s %q", state.Terminated.ExitCode, state.Terminated.Reason, state.Terminated.Message)
	}
	return "nothing"
}

// Warnings keeps the Warning events.
func Warnings(events []corev1.Event) []corev1.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e corev1.Event) bool { return e.Type != corev1.EventTypeWarning })
}

// DescribeEvents gives the Warning events for a failure message.
func DescribeEvents(events []corev1.Event) string {
	var text strings.Builder
	for _, event := range Warnings(events) {
		fmt.Fprintf(&text, "  event %s (x%d): %s\n", event.Reason, event.Count, event.Message)
	}
	return text.String()
}
