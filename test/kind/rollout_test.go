//go:build kind

package kind

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
)

// rollout is a worker that starts without crishim, and a healthy pod on it.
type rollout struct {
	*testing.T
	cluster *kube.Cluster
	// healthy identifies the healthy pod's running container.
	healthy string
	pods    *kube.Namespace
}

// TestRollout follows an admin through crishim's life on a node. Each step builds on the last.
func TestRollout(t *testing.T) {
	r := &rollout{T: t, cluster: connect(t)}
	loadImages(t)
	r.upload("crishim", "/root/old/crishim")
	r.upload("upgrade", "/root/new/crishim")
	r.pods = r.cluster.Namespace(t)
	pod := kube.NewPod("healthy")
	pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	r.pods.Create(pod)
	r.pods.WaitPod("healthy", kube.Running)
	r.healthy = r.healthyContainer()
	original := r.files()

	steps := []struct {
		name string
		run  func()
	}{
		{"a dry run changes nothing", func() {
			r.Log(shell(r.T, "/root/old/crishim install --dry-run"))
			r.same("the files", original, r.files())
		}},
		{"an install whose shim fails rolls back", func() { r.failInstall("crishim", "/bin/false", original) }},
		{"an install whose kubelet fails rolls back", func() {
			r.failInstall("kubelet", `/bin/sh -c "! grep -q crishim /var/lib/kubelet/config.yaml"`, original)
		}},
		{"install", func() {
			r.Log(shell(r.T, "/root/old/crishim install"))
			r.wantShim(true)
			r.Log(shell(r.T, "crishim doctor"))
		}},
		{"a second install changes nothing", r.installAgain},
		{"the kubelet waits out a killed shim", r.killShim},
		{"the node restarts", r.restartNode},
		{"upgrade", r.upgrade},
		{"uninstall", func() {
			r.Log(shell(r.T, "crishim uninstall"))
			r.same("the files", original, r.files())
			r.same("the running shims", "", shell(r.T, "pgrep -x crishim || true"))
			r.wantShim(false)
		}},
	}
	for _, step := range steps {
		passed := t.Run(step.name, func(t *testing.T) {
			r.T, r.pods = t, r.pods.For(t)
			step.run()
			r.same("the healthy pod's container", r.healthy, r.healthyContainer())
		})
		if !passed {
			t.Fatal(shell(t, "journalctl --no-pager --lines=60 --unit=crishim --unit=kubelet"))
		}
	}
}

func (r *rollout) upload(dir, target string) {
	r.Helper()
	binary, err := os.Open(*staged + "/" + dir + "/crishim")
	if err != nil {
		r.Fatal(err)
	}
	defer binary.Close()
	if output, err := try(binary, onWorker("install -D /dev/stdin "+target)...); err != nil {
		r.Fatalf("copy the binary: %v\n%s", err, output)
	}
}

func (r *rollout) same(what, before, after string) {
	r.Helper()
	if before != after {
		r.Errorf("%s changed from\n%s\nto\n%s", what, before, after)
	}
}

// files lists, with checksums, the files that an install may touch.
func (r *rollout) files() string {
	r.Helper()
	return shell(r.T, `{
		find /var/lib/kubelet -maxdepth 1 \( -name '*.yaml' -o -name '*.env' \) -exec sha256sum {} +
		find /etc/systemd/system /usr/local/bin -printf '%p %m %l\n'
		find /etc/systemd/system /etc/default /usr/local/bin -type f \( -size -64 -o -name crishim \) -exec sha256sum {} +
	} | sort`)
}

// healthyContainer asks containerd itself, so that a stale pod status cannot hide a restart.
func (r *rollout) healthyContainer() string {
	r.Helper()
	id := shell(r.T, "crictl --runtime-endpoint unix:///run/containerd/containerd.sock ps --quiet --label io.kubernetes.pod.name=healthy")
	if id == "" {
		r.Fatal("the healthy pod has no running container")
	}
	return id
}

func (r *rollout) mainPID(unit string) string {
	r.Helper()
	return shell(r.T, "systemctl show --value --property=MainPID "+unit)
}

// wantShim tells by a broken pod whether the kubelet is working, and whether through the shim.
func (r *rollout) wantShim(want bool) {
	r.Helper()
	pods := r.cluster.Namespace(r.T)
	pods.Create(kube.NewPod("crlf", "/app/crlf.sh"))
	reason := "Error"
	if want {
		reason = "InvalidScript"
	}
	pod := pods.WaitPod("crlf", kube.Failed)
	if _, failure := kube.Failure(pod); failure == nil || failure.Reason != reason {
		r.Errorf("want the reason %s: %s", reason, kube.Describe(pod))
	}
}

// failInstall installs while a precondition keeps one unit from starting.
func (r *rollout) failInstall(unit, precondition, original string) {
	dropIn := "/run/systemd/system/" + unit + ".service.d"
	shell(r.T, fmt.Sprintf(`mkdir -p %[1]s; printf '[Service]\nExecStartPre=%%s\n' '%[2]s' >%[1]s/fail.conf; systemctl daemon-reload`, dropIn, precondition))
	output, err := try(nil, onWorker("/root/old/crishim install --timeout 15s")...)
	r.Log(output)
	if err == nil {
		r.Error("the install succeeded")
	}
	r.same("the files", original, r.files())
	r.wantShim(false)
	shell(r.T, "rm -r "+dropIn+"; systemctl daemon-reload")
}

func (r *rollout) installAgain() {
	state := func() string { return r.files() + "\n" + r.mainPID("kubelet") + " " + r.mainPID("crishim") }
	before := state()
	r.Log(shell(r.T, "/root/old/crishim install"))
	r.same("the files and processes", before, state())
}

func (r *rollout) killShim() {
	kubelet := r.mainPID("kubelet")
	// No retry: the call must wait in the socket's queue until the next shim answers.
	shell(r.T, "pid="+r.mainPID("crishim")+`; kill -9 $pid; while [ -e /proc/$pid ]; do sleep 0.05; done
		crictl --timeout 30s --runtime-endpoint unix:///run/crishim/crishim.sock version`)
	r.wantShim(true)
	r.same("the kubelet's pid", kubelet, r.mainPID("kubelet"))
}

func (r *rollout) restartNode() {
	run(r.T, "docker", "restart", "--time=60", worker)
	r.pods.WaitPod("healthy", func(pod *corev1.Pod) bool { return kube.Restarted(pod) && kube.Running(pod) })
	r.healthy = r.healthyContainer()
	r.wantShim(true)
}

func (r *rollout) upgrade() {
	kubelet := r.mainPID("kubelet")
	r.Log(shell(r.T, "/root/new/crishim install"))
	if version := shell(r.T, "/proc/"+r.mainPID("crishim")+"/exe version"); !strings.Contains(version, "v99.0.0") {
		r.Errorf("the running shim is %s, want v99.0.0", version)
	}
	r.wantShim(true)
	r.same("the kubelet's pid", kubelet, r.mainPID("kubelet"))
}
