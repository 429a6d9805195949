//go:build linux && bench

package bench

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/test/gate"
	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
	"github.com/crishim/crishim/test/stallfs"
)

// BenchmarkStartAmongFailures times a healthy pod under a real kubelet, while 40
// containers fail and blame a hung volume. It comes last, since a kubelet removes
// the other benchmarks' sandboxes.
func BenchmarkStartAmongFailures(b *testing.B) {
	n := node.Kubernetes(b)
	stallfs.Mount(b, "/run/hung", b.TempDir()).Hang()
	pods, direct := n.Namespace(b), n.Direct()
	hasExited := func(c *cri.Container) bool { return c.GetState() == cri.ContainerState_CONTAINER_EXITED }
	report(b, interleave([]route{{name: "direct"}, {name: "crishim"}}, 11, func(r route) time.Duration {
		// A new shim does not know yet that the volume hangs.
		n.Shim.Start()
		n.Kubelet.Start(node.KubeletConfig{Direct: r.name == "direct"})
		for i := range 8 {
			pods.Create(gate.BlamesVolume(fmt.Sprint("failing-", i), "/run/hung", 5))
		}
		kube.Eventually(b, "a container to fail", func() error {
			if !slices.ContainsFunc(direct.Containers(""), hasExited) {
				return errors.New("none has")
			}
			return nil
		})
		began := time.Now()
		pods.Create(kube.NewPod("healthy"))
		pods.WaitPod("healthy", kube.Running)
		took := time.Since(began)
		for _, pod := range pods.Pods("") {
			pods.WaitPod(pod.Name, func(pod *corev1.Pod) bool { return kube.Failed(pod) || pod.Name == "healthy" })
		}
		for _, pod := range pods.Pods("") {
			pods.DeletePod(pod.Name)
		}
		removeAll(direct)
		return took
	}), 1.5)
}
