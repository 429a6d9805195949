//go:build linux

package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func TestScheduledPodHasItsToken(t *testing.T) {
	t.Parallel()
	pods := node.Kubernetes(t).Namespace(t)
	pods.Schedule(kube.NewPod("scheduled", "test", "-s", "/var/run/secrets/kubernetes.io/serviceaccount/token"))
	pods.WaitPod("scheduled", kube.Succeeded)
}

// The kubelet sizes the token's tmpfs by the pod's memory limit, so such a pod never reaches CRI.
func TestLimitTooLowForTheTokenFailsInTheKubelet(t *testing.T) {
	t.Parallel()
	n := node.Kubernetes(t)
	pods := n.Namespace(t)
	pod := kube.NewPod("millibytes")
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128m")}
	pods.Create(pod)
	kube.Eventually(t, "the token's volume to fail", func() error {
		events := pods.Events(pod.Name)
		if !slices.ContainsFunc(events, func(e corev1.Event) bool {
			return e.Reason == "FailedMount" && strings.Contains(e.Message, "no space left on device")
		}) {
			return errors.New(kube.DescribeEvents(events))
		}
		t.Log(kube.DescribeEvents(events))
		return nil
	})
	if sandboxes := n.Shimmed().Sandboxes(string(pod.UID)); len(sandboxes) > 0 {
		t.Errorf("the pod has sandboxes: %v", sandboxes)
	}
}
