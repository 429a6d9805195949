//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func TestSingletonsTakeTurnsAcrossARestartOfTheShim(t *testing.T) {
	n := node.Kubernetes(t)
	n.Shim.Start("--stuck-deadline=1ms")
	pods := n.Namespace(t)
	for i := range 3 {
		pod := kube.NewPod(fmt.Sprint("router-", i))
		pod.Annotations = map[string]string{"crishim/singleton": "router"}
		pods.Create(pod)
	}
	// soleRunner waits until one pod runs and all others name it.
	soleRunner := func() (name string) {
		kube.Eventually(t, "one pod to run", func() error {
			all := pods.Pods("")
			running := slices.DeleteFunc(slices.Clone(all), func(pod corev1.Pod) bool { return !kube.Running(&pod) })
			if len(running) > 1 {
				return fmt.Errorf("%w: %d pods run", kube.ErrHopeless, len(running))
			}
			for _, pod := range all {
				if len(running) == 0 || pod.Name != running[0].Name && !waitsWith(pods.Name+"/"+running[0].Name)(&pod) {
					return fmt.Errorf("%s", kube.Describe(&pod))
				}
				name = running[0].Name
			}
			return nil
		})
		return name
	}
	first := soleRunner()
	n.Shim.Kill()
	n.Shim.Start("--stuck-deadline=1ms")
	pods.DeletePod(first)
	if pod := pods.Pod(soleRunner()); kube.Restarted(pod) {
		t.Errorf("waiting counted as a restart: %s", kube.Describe(pod))
	}
}
