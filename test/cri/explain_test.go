//go:build linux

package cri

import (
	"fmt"
	"strings"
	"testing"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

// The containers here never pass through the shim.
func TestExplainPodOnPlainContainerd(t *testing.T) {
	n := node.Containerd(t)
	c := n.Direct()
	sandbox := node.SandboxConfig("explained")
	id := c.Sandbox(sandbox)
	start := func(name, script string) string {
		config := node.ContainerConfig(sandbox, name, "sh", "-c", script)
		if config.Linux == nil {
			config.Linux = &runtimeapi.LinuxContainerConfig{}
		}
		if config.Linux.SecurityContext == nil {
			config.Linux.SecurityContext = &runtimeapi.LinuxContainerSecurityContext{}
		}
		config.Linux.SecurityContext.RunAsUser = &runtimeapi.Int64Value{Value: 1000560000}
		return c.Start(id, sandbox, config)
	}
	pod := sandbox.GetMetadata().GetNamespace() + "/" + sandbox.GetMetadata().GetName()
	expect := func(code int, texts ...string) {
		t.Helper()
		kube.Eventually(t, "crishim explain to say "+strings.Join(texts, ", "), func() error {
			output, got := n.Run(node.Binary(), "explain", pod)
			for _, text := range texts {
				if got != code || !strings.Contains(output, text) {
					return fmt.Errorf("exit %d:\n%s", got, output)
				}
			}
			return nil
		})
	}

	start("quiet", "sleep 3600")
	expect(0, "0 stuck")
	const child = "sh -c 'echo hi > /var/log/condor/MasterLog'"
	start("supervisor", "while true; do "+child+"; sleep 1; done")
	expect(1, "container supervisor: PermissionDenied", "/var/log/condor", "runAsUser: 64")
	c.WaitExited(start("once", child))
	c.WaitExited(start("plain", "exit 3"))
	expect(1, "container once: PermissionDenied", "container plain: Error", "code 3")

	pod = "default/absent"
	expect(2, "no such pod", "kubectl describe")
}
