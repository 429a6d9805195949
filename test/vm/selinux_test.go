//go:build linux && vm

package vm

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
)

// The policy confines containers. containerd, the kubelet and crishim are in
// /usr/local/bin, where it leaves services unconfined.
func TestSELinuxEnforcing(t *testing.T) {
	if *security != "selinux" {
		t.Skip("a kernel has one such module: this test needs -security selinux")
	}
	m := boot(t)
	shell(t, "restorecon -RF /var/lib/containerd /var/lib/kubelet /run/containerd; setenforce 1")
	t.Log(shell(t, "/usr/local/old/crishim install"))

	pods := m.Namespace(t)
	pods.Create(kube.NewPod("confined", "sh", "-c", "cat /proc/self/attr/current; echo; sleep 3600"))
	pods.Create(kube.WithSysctl(kube.NewPod("bad-sysctl"), "net.core.somaxconn", "hello"))
	denied := kube.NewPod("denied", "touch", "/host/file")
	denied.Spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/etc"}}}}
	denied.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: "/host"}}
	pods.Create(denied)

	pods.WaitPod("confined", kube.Running)
	kube.Eventually(t, "the confined pod's label", func() error {
		if log := pods.Logs("confined", ""); !strings.Contains(log, ":container_t:") {
			return fmt.Errorf("it is %q", log)
		}
		return nil
	})
	if _, failure := kube.Failure(pods.WaitPod("bad-sysctl", kube.Failed)); failure.Reason != "InvalidSysctl" || failure.ExitCode != 78 {
		t.Errorf("a bad sysctl gives %+v", failure)
	}
	// Root owns the directory, so only the policy can have refused the write.
	_, failure := kube.Failure(pods.WaitPod("denied", kube.Failed))
	t.Logf("a write that the policy refuses gives %s: %s", failure.Reason, failure.Message)
	if failure.Message != "" && !strings.Contains(failure.Message, "SELinux") {
		t.Errorf("that is a wrong cause")
	}
	m.wantShim()
	if report := shell(t, "crishim doctor; getenforce"); !strings.HasSuffix(report, "Enforcing") {
		t.Error(report)
	}
}
