//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

// wrapper is an OCI runtime that takes one key out of each container's spec, and then runs another.
const wrapper = `#!/bin/sh
for word; do
	[ "$last" != --bundle ] || sed -i 's/"%s":/"ignored":/' "$word/config.json"
	last=$word
done
%s
`

// Debian's runsc has no containerd shim. Under runc's, each container needs a sandbox of its own, and
// "kill --all" must not fail for one that has ended. This runsc also takes every network namespace
// of a recent kernel for the host's.
const runsc = `case "$*" in *" kill --all "*) runsc "$@"; exit 0 ;; esac; exec runsc --network=none "$@"`

// The host's kernel refuses these pods' sysctl, and their handler's does not.
func TestHandlerWithItsOwnKernelIsNotJudgedOnTheHosts(t *testing.T) {
	n := node.Kubernetes(t)
	handler := node.Handler{Name: "untrusted", Binary: "/run/other-kernel"}
	// runc without sysctls stands in for such a runtime on stacks that have none.
	runtime, script, kernel := fmt.Sprintf(wrapper, "sysctl", `exec runc "$@"`), "uname", "Linux"
	if node.Stack() == "gvisor" {
		runtime, script, kernel = fmt.Sprintf(wrapper, "io.kubernetes.cri.container-type", runsc), "dmesg", "gVisor"
	}
	n.WriteFile(handler.Binary, runtime)
	if err := os.Chmod(handler.Binary, 0o755); err != nil {
		t.Fatal(err)
	}
	n.Containerd.Start(node.ContainerdConfig{Handlers: []node.Handler{handler}})
	n.EnsureRuntimeClass(t, "untrusted", "untrusted")
	pods := n.Namespace(t)
	create := func(name string, change func(*corev1.Pod)) {
		pod := kube.WithSysctl(kube.NewPod(name, "sh", "-c", script+"; sleep 3600"), "kernel.shm_rmid_forced", "hello")
		change(pod)
		pods.Create(pod)
	}
	create("by-class", func(pod *corev1.Pod) { pod.Spec.RuntimeClassName = new("untrusted") })
	create("by-annotation", func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{"io.kubernetes.cri.untrusted-workload": "true"}
	})
	create("on-the-host", func(*corev1.Pod) {})

	wantFailure(t, pods.WaitPod("on-the-host", kube.Failed), "InvalidSysctl", 78)
	for _, name := range []string{"by-class", "by-annotation"} {
		pods.WaitPod(name, kube.Running)
		kube.Eventually(t, "the log of "+name, func() error {
			if log := pods.Logs(name, ""); !strings.Contains(log, kernel) {
				return fmt.Errorf("%q lacks %q", log, kernel)
			}
			return nil
		})
	}
}
