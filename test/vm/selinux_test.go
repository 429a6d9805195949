//go:build linux && vm

package vm

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
)

// The policy confines containerd and containers. The kubelet and crishim are in
// /usr/local/bin, where it leaves services unconfined.
func TestSELinuxEnforcing(t *testing.T) {
	if *security != "selinux" {
		t.Skip("a kernel has one such module: this test needs -security selinux")
	}
	m := boot(t)
	shell(t, "restorecon -RF /var/log /var/lib/containerd /var/lib/kubelet /run/containerd; setenforce 1")
	t.Log(shell(t, "/usr/local/old/crishim install"))

	pods := m.Namespace(t)
	create := func(pod *corev1.Pod) {
		// Debian's policy does not let containerd relabel the token's tmpfs.
		pod.Spec.AutomountServiceAccountToken = new(false)
		pods.Create(pod)
	}
	create(kube.NewPod("crlf", "/app/crlf.sh"))
	create(kube.NewPod("confined", "sh", "-c", "cat /proc/self/attr/current; echo; sleep 3600"))
	create(kube.WithSysctl(kube.NewPod("bad-sysctl"), "net.core.somaxconn", "hello"))
	// Root owns both, so only the policy can refuse a write. It keeps no record for the volume of another pod.
	shell(t, `mkdir -p /srv/data/other; touch /srv/data/file
		chcon -t container_file_t /srv/data; chcon -t var_lib_t /srv/data/file; chcon -t container_file_t -l s0:c1,c2 /srv/data/other`)
	for name, file := range map[string]string{"recorded": "/host/file", "unrecorded": "/host/other/file"} {
		pod := kube.NewPod(name, "tee", "-a", file)
		pod.Spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/srv/data"}}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: "/host"}}
		create(pod)
	}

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
	for _, name := range []string{"recorded", "unrecorded"} {
		_, failure := kube.Failure(pods.WaitPod(name, kube.Failed))
		t.Logf("%s: %s", name, failure.Message)
		if silent := name == "unrecorded" && failure.Message == ""; !silent && !strings.Contains(failure.Message, "SELinux") {
			t.Errorf("%s gives %+v, with the log %q", name, failure, pods.Logs(name, ""))
		}
	}
	if _, failure := kube.Failure(pods.WaitPod("crlf", kube.Failed)); failure.Reason != "InvalidScript" {
		t.Errorf("a script saved on Windows gives %+v", failure)
	}
	if report := shell(t, "crishim doctor; getenforce"); !strings.HasSuffix(report, "Enforcing") {
		t.Error(report)
	}
}
