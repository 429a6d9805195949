package kubeletconf

import (
	"fmt"
	"slices"

	"github.com/crishim/crishim/internal/install/filetx"
	"github.com/crishim/crishim/internal/install/service"
)

// StepsByHand are for a node whose kubelet crishim cannot point at itself.
func (n Node) StepsByHand(p *filetx.Plan) string {
	runs := func(services ...string) bool {
		return slices.ContainsFunc(services, func(name string) bool {
			unit, err := readService(p, name+".service")
			return err == nil && unit.execStart != ""
		})
	}
	runtime, restart := "ENDPOINT-OF-CONTAINERD", "the kubelet"
	point := fmt.Sprintf("Where this node sets the kubelet's %s or %s, write %s", runtimeFlag, runtimeKey, n.Shim())
	switch rancher, _, _ := rancherService(p); {
	case n.OS == windows || runs(service.Kubelet):
	case rancher != "":
		runtime, restart, point = RancherContainerd, rancher, rancherSteps(rancher, n.Shim())
	case runs("k0sworker", "k0scontroller"):
		runtime, restart = "unix:///run/k0s/containerd.sock", "k0s"
		point = fmt.Sprintf(`Add %s=%s to k0s's --kubelet-extra-args. Its --cri-socket would switch its containerd off`, runtimeFlag, n.Shim())
	case runs("snap.microk8s.daemon-kubelite"):
		runtime, restart = "unix:///var/snap/microk8s/common/run/containerd.sock", "snap.microk8s.daemon-kubelite"
		point = fmt.Sprintf("In /var/snap/microk8s/current/args/kubelet, set %s=%s and leave --containerd as it is", runtimeFlag, n.Shim())
	}
	return fmt.Sprintf("  1. Run: crishim install --skip-kubelet --runtime-endpoint %s\n  2. %s\n  3. Restart %s, then run: crishim doctor", runtime, point, restart)
}
