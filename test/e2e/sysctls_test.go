//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

// waitFailedSandboxes waits until a pod, still Pending, has been refused a sandbox so many
// times for a reason, and returns the last such message.
func waitFailedSandboxes(t *testing.T, n *node.Node, pods *kube.Namespace, name, reason string, times int32) (message string) {
	t.Helper()
	kube.Eventually(t, fmt.Sprintf("pod %s to fail %d times with %s", name, times, reason), func() error {
		if pod := pods.Pod(name); pod.Status.Phase != corev1.PodPending {
			return fmt.Errorf("%w: %s", kube.ErrHopeless, kube.Describe(pod))
		}
		var count int32
		events := pods.Events(name)
		for _, event := range events {
			if event.Reason == "FailedCreatePodSandBox" && strings.Contains(event.Message, reason) {
				count, message = count+event.Count, event.Message
			}
		}
		if count >= times {
			return nil
		}
		// A change to the pod makes the kubelet try at once, and not in ten seconds.
		nudge := map[string]any{"metadata": map[string]any{"annotations": map[string]string{"nudge": time.Now().Format(time.TimeOnly)}}}
		return errors.Join(errors.New(kube.DescribeEvents(events)), n.Do(http.MethodPatch, pods.Path("pods")+"/"+name, nudge, nil))
	})
	return message
}

func TestSysctlOfAnInterfaceThatComesLate(t *testing.T) {
	n := node.Kubernetes(t)
	// containerd names the interface of a second network eth1.
	n.Containerd.Start(node.ContainerdConfig{CNI: "max_conf_num = 2"})
	pods := n.Namespace(t)
	pods.Create(kube.WithSysctl(kube.NewPod("early", "grep", "-x", "2", "/proc/sys/net/ipv4/conf/eth1/arp_announce"), "net.ipv4.conf.eth1.arp_announce", "2"))
	if message := waitFailedSandboxes(t, n, pods, "early", "UnknownSysctl", 5); !strings.Contains(message, "network plugin") {
		t.Errorf("the event is %q", message)
	}
	n.WriteFile("/etc/cni/net.d/20-late.conflist", `{"cniVersion": "1.0.0", "name": "late", "plugins": [
		{"type": "bridge", "bridge": "cni1", "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.203.0.0/24"}]]}}]}`)
	pods.WaitPod("early", kube.Succeeded)
}
