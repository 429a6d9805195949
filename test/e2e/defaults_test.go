//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func TestBadDefaultSysctlOfTheKubeletIsTheNodesFault(t *testing.T) {
	n := node.Kubernetes(t)
	if node.Stack() != "kubelet-1.37" {
		t.Skip("defaultPodSysctls came with Kubernetes 1.37")
	}
	const key = "kernel.shm_rmid_forced"
	withDefault := func(value string) {
		n.Kubelet.Start(node.KubeletConfig{
			FeatureGates: map[string]bool{"DefaultPodSysctls": true},
			Settings:     map[string]any{"defaultPodSysctls": map[string]string{"kernel/shm_rmid_forced": value}},
		})
	}
	withDefault("hello")
	pods := n.Namespace(t)
	pods.Create(kube.NewPod("innocent", "grep", "-x", "1", "/proc/sys/kernel/shm_rmid_forced"))
	pods.Create(kube.WithSysctl(kube.NewPod("overrides", "true"), key, "0"))
	pods.Create(kube.WithSysctl(kube.NewPod("own-fault"), key, "junk"))

	pods.WaitPod("overrides", kube.Succeeded)
	if _, failure := kube.Failure(pods.WaitPod("own-fault", kube.Failed)); failure.ExitCode != 78 || strings.Contains(failure.Message, "kubelet") {
		t.Errorf("a pod's own bad value gives %+v", failure)
	}
	message := waitFailedSandboxes(t, n, pods, "innocent", "InvalidSysctl", 4)
	if !strings.Contains(message, "defaultPodSysctls") || !strings.Contains(message, node.KubeletConfigFile) {
		t.Errorf("the event is %q", message)
	}
	if report, code := n.Run(node.Binary(), "doctor"); code == 0 || !strings.Contains(report, "defaultPodSysctls") {
		t.Errorf("doctor exits %d:\n%s", code, report)
	}
	withDefault("1")
	pods.WaitPod("innocent", kube.Succeeded)
}
