//go:build linux && vm

package vm

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/jail"
	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

const (
	nodeName     = "vm"
	newerVersion = "v99.0.0"
)

var security = flag.String("security", "apparmor", "the kernel's security module: apparmor or selinux")

func TestMain(m *testing.M) {
	kube.Patience = 12 * time.Minute
	node.Main(m, "vm")
}

// machine is one test's handle on the virtual machine.
type machine struct {
	*kube.Cluster

	t       *testing.T
	control *node.Node
}

var booted struct {
	sync.Once
	ok bool
}

// boot returns the machine, with a ready kubelet and no crishim at first.
func boot(t *testing.T) machine {
	t.Helper()
	control := node.ControlPlane(t)
	cluster := *control.Cluster
	cluster.NodeName, cluster.Shell = nodeName, try
	m := machine{&cluster, t, control}
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := try("setenforce 0 || true; journalctl --no-pager --lines=20000")
			_ = os.WriteFile(filepath.Join(jail.LogDir(), t.Name()+".journal"), []byte(journal), 0o644) // The failure is reported already.
		}
	})
	booted.Do(func() {
		powerOn(t, control, "enforcing=0 security="+*security)
		shell(t, "cp -R /usr/local/root/. /; ldconfig")
		if *security == "selinux" {
			// The policy knows the runtime's programs only in /usr/bin.
			shell(t, `sed -i '/^enable_selinux/s/false/true/' /etc/containerd/config.toml
				mkdir -p /opt/containerd/bin /opt/containerd/lib /var/log/pods /var/lib/kubelet/pods /var/lib/cni /var/lib/containerd
				restorecon -RF /usr/local /etc /opt /var/log /var/lib/kubelet /var/lib/cni /var/lib/containerd
				chcon -t dockerd_exec_t /usr/local/bin/containerd /usr/local/bin/containerd-shim-runc-v2
				chcon -t container_engine_exec_t /usr/local/bin/runc
				chcon -t bin_t /usr/local/lib/cni/*`)
		}
		shell(t, "systemctl --quiet enable --now containerd kubelet")
		m.waitReady()
		booted.ok = true
	})
	if !booted.ok {
		t.Fatal("the machine did not boot")
	}
	return m
}

// installed returns the machine with its kubelet behind crishim.
func installed(t *testing.T) machine {
	t.Helper()
	m := boot(t)
	shell(t, "[ -e /usr/local/bin/crishim ] || /usr/local/old/crishim install")
	return m
}

func (m machine) waitReady() {
	m.t.Helper()
	kube.Eventually(m.t, "the kubelet", func() error {
		var object corev1.Node
		if err := m.Get("/api/v1/nodes/"+nodeName+"/proxy/healthz", nil); err != nil {
			return err
		}
		if err := m.Get("/api/v1/nodes/"+nodeName, &object); err != nil {
			return err
		}
		if !slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			return fmt.Errorf("its conditions are %v", object.Status.Conditions)
		}
		return nil
	})
}

func (m machine) mainPID(unit string) string {
	m.t.Helper()
	return shell(m.t, "systemctl show --value --property=MainPID "+unit)
}

// wantShim tells by a broken pod that the kubelet works, and that it goes through the shim.
func (m machine) wantShim() {
	m.t.Helper()
	pods := m.Namespace(m.t)
	pods.Create(kube.NewPod("crlf", "/app/crlf.sh"))
	pod := pods.WaitPod("crlf", kube.Failed)
	if _, failure := kube.Failure(pod); failure == nil || failure.Reason != "InvalidScript" {
		m.t.Errorf("want InvalidScript: %s", kube.Describe(pod))
	}
}

// bystander starts a healthy pod, and returns a check that its container has run all along.
func (m machine) bystander() (undisturbed func()) {
	m.t.Helper()
	pods := m.Namespace(m.t)
	pods.Create(kube.NewPod("bystander"))
	uid := pods.WaitPod("bystander", kube.Running).UID
	// containerd itself is asked, so that a stale pod status cannot hide a restart.
	list := "crictl --runtime-endpoint unix://" + node.ContainerdSocket + " ps --quiet --label io.kubernetes.pod.uid=" + string(uid) + " 2>/dev/null"
	before := shell(m.t, list)
	return func() {
		m.t.Helper()
		if after := shell(m.t, list); after != before || after == "" {
			m.t.Errorf("the bystander's container was %q and is %q", before, after)
		}
	}
}
