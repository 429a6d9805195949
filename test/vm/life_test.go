//go:build linux && vm

package vm

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

const throughShim = "crictl --timeout 10m --runtime-endpoint unix://" + node.ShimSocket

// This test is the package's first, so that it finds the machine without crishim.
func TestInstall(t *testing.T) {
	m := boot(t)
	facts := shell(t, "uname -r; cat /proc/1/comm; stat -fc %T /sys/fs/cgroup; cat /sys/kernel/security/lsm")
	t.Log(facts)
	if !strings.Contains(facts, "\nsystemd\ncgroup2fs\n") || !strings.Contains(facts, *security) {
		t.Fatalf("want systemd, cgroup v2 and %s", *security)
	}
	undisturbed := m.bystander()
	t.Log(shell(t, "test ! -e /usr/local/bin/crishim; /usr/local/old/crishim install"))
	m.wantShim()
	t.Log(shell(t, "crishim doctor"))
	undisturbed()
}

func TestWatchdogRestartsAHungShim(t *testing.T) {
	m := installed(t)
	undisturbed := m.bystander()
	hung, kubelet := m.mainPID("crishim"), m.mainPID("kubelet")
	shell(t, "kill -STOP "+hung)
	kube.Eventually(t, "the next shim", func() error {
		// Each look costs the emulated machine much, so it waits there.
		_, err := try("sleep 5; test ! -e /proc/" + hung + "; systemctl is-active crishim")
		return err
	})
	shell(t, "journalctl --unit crishim --grep 'Watchdog timeout'")
	m.wantShim()
	undisturbed()
	if now := m.mainPID("kubelet"); now != kubelet {
		t.Errorf("the kubelet's pid was %s and is %s", kubelet, now)
	}
}

// counted is a set of pods whose programs each write a line on the node when they start.
type counted struct {
	machine
	pods  *kube.Namespace
	dir   string
	names []string
}

const containersOfAPod = 4

func (m machine) counted() *counted {
	m.t.Helper()
	pods := m.Namespace(m.t)
	return &counted{machine: m, pods: pods, dir: "/run/" + pods.Name}
}

func (c *counted) add() (name string) {
	c.t.Helper()
	name = fmt.Sprint("counted-", len(c.names))
	pod := kube.NewPod(name)
	pod.Spec.Volumes = []corev1.Volume{{Name: "runs", VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: c.dir, Type: new(corev1.HostPathDirectoryOrCreate)},
	}}}
	template := pod.Spec.Containers[0]
	template.VolumeMounts = []corev1.VolumeMount{{Name: "runs", MountPath: "/runs"}}
	pod.Spec.Containers = nil
	for i := range containersOfAPod {
		template.Name = fmt.Sprint("c", i)
		template.Command = []string{"sh", "-c", fmt.Sprintf("echo ran >>/runs/%s-%d; trap exit TERM; sleep 3600 & wait", name, i)}
		pod.Spec.Containers = append(pod.Spec.Containers, template)
	}
	c.pods.Create(pod)
	c.names = append(c.names, name)
	return name
}

func (c *counted) waitRunning(name string) {
	c.t.Helper()
	kube.Eventually(c.t, "pod "+name, func() error {
		pod := c.pods.Pod(name)
		if _, failure := kube.Failure(pod); failure != nil {
			return fmt.Errorf("%w: %s", kube.ErrHopeless, kube.Describe(pod))
		}
		if !kube.Running(pod) {
			return errors.New(kube.Describe(pod) + "\n" + kube.DescribeEvents(c.pods.Events(name)))
		}
		return nil
	})
}

func (c *counted) wantEachRanOnce() {
	c.t.Helper()
	for _, name := range c.names {
		c.waitRunning(name)
	}
	programs := len(c.names) * containersOfAPod
	var runs string
	kube.Eventually(c.t, "every program to write", func() error {
		if runs = shell(c.t, "cd "+c.dir+"; grep -c ran *"); strings.Count(runs, ":") != programs || strings.Contains(runs, ":0") {
			return errors.New(runs)
		}
		return nil
	})
	if strings.Count(runs+"\n", ":1\n") != programs {
		c.t.Errorf("a program ran more than once:\n%s", runs)
	}
}

func TestKillWhileContainersStart(t *testing.T) {
	m := installed(t)
	undisturbed := m.bystander()
	// containerd reports a task as made in the middle of StartContainer, before the program runs.
	shell(t, `cat >/run/killer <<'END'
		shim() { until pid=$(systemctl show --value --property=MainPID crishim) && [ $pid != 0 ] && [ $pid != "$1" ]; do sleep 0.5; done; }
		shim
		ctr --namespace k8s.io events | while read -r event; do
			case $event in *' /tasks/create '*) kill -9 $pid && echo $pid >>/run/kills; shim $pid ;; esac
		done
END
		: >/run/kills; systemd-run --quiet --unit killer sh /run/killer`)
	stop := func() { _, _ = try("systemctl stop killer") } // It fails once the unit is gone.
	t.Cleanup(stop)
	load := m.counted()
	for range 3 {
		load.waitRunning(load.add())
	}
	stop()
	kills, _ := strconv.Atoi(shell(t, "wc -l </run/kills"))
	t.Logf("%d kills while %d containers started", kills, len(load.names)*containersOfAPod)
	if kills < 2*len(load.names) {
		t.Errorf("too few kills to show anything")
	}
	load.wantEachRanOnce()
	m.wantShim()
	undisturbed()
}

func TestUpgradeUnderLoad(t *testing.T) {
	m := installed(t)
	undisturbed := m.bystander()
	old, kubelet := m.mainPID("crishim"), m.mainPID("kubelet")
	load := m.counted()
	first := load.add()
	load.waitRunning(first)
	_, container, _ := strings.Cut(load.pods.Pod(first).Status.ContainerStatuses[0].ContainerID, "://")

	// One call is in flight from before the upgrade until after it, and short ones go on meanwhile.
	shell(t, `systemd-run --quiet --unit long-call --remain-after-exit `+throughShim+` exec --sync --timeout 600 `+container+` \
			sh -c 'echo began >>/runs/.long; until [ -e /runs/.release ]; do sleep 1; done'
		systemd-run --quiet --unit short-calls sh -c 'while `+throughShim+` pods --quiet; do sleep 0.5; done'
		until [ -e `+load.dir+`/.long ]; do systemctl --quiet is-active long-call; sleep 1; done`)
	t.Cleanup(func() { _, _ = try("systemctl stop long-call short-calls") }) // It fails if either is gone.
	load.add()
	t.Log(shell(t, "/usr/local/new/crishim install"))
	if version := shell(t, "/proc/"+m.mainPID("crishim")+"/exe version"); !strings.Contains(version, newerVersion) {
		t.Errorf("the running shim is %s, want %s", version, newerVersion)
	}
	load.waitRunning(load.add())

	state := func(unit string) string { return shell(t, "systemctl show --value --property=SubState "+unit) }
	if long, short := state("long-call"), state("short-calls"); long != "running" || short != "running" {
		t.Fatalf("the long call is %s, and the short calls are %s:\n%s", long, short, shell(t, "journalctl --lines 10 --unit long-call --unit short-calls"))
	}
	shell(t, "systemctl stop short-calls; touch "+load.dir+"/.release")
	kube.Eventually(t, "the long call and the old shim to end", func() error {
		_, err := try("sleep 1; test ! -e /proc/" + old + "; test $(systemctl show --value --property=SubState long-call) != running")
		return err
	})
	if long, began := state("long-call"), shell(t, "cat "+load.dir+"/.long"); long != "exited" || began != "began" {
		t.Errorf("the long call is %s, and wrote %q", long, began)
	}
	load.wantEachRanOnce()
	m.wantShim()
	undisturbed()
	if now := m.mainPID("kubelet"); now != kubelet {
		t.Errorf("the kubelet's pid was %s and is %s", kubelet, now)
	}
}

func TestReboot(t *testing.T) {
	m := installed(t)
	pods := m.Namespace(t)
	// systemd waits 90 s for a container that ignores SIGTERM.
	server := kube.NewPod("server", "sh", "-c", "trap exit TERM; sleep 3600 & wait")
	broken := kube.WithSysctl(kube.NewPod("broken"), "kernel.shm_rmid_forced", "hello")
	for _, pod := range []*corev1.Pod{server, broken} {
		pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
		pods.Create(pod)
	}
	pods.WaitPod("server", kube.Running)
	pods.WaitPod("broken", kube.Restarted)

	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := shell(t, bootID)
	shell(t, "systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
	kube.Eventually(t, "the next boot", func() error {
		if now, err := tryWithin(probeLimit, bootID); err != nil || now == before {
			return errors.Join(errors.New("it has not come"), err)
		}
		return nil
	})
	m.waitReady()
	restarts := pods.Pod("broken").Status.ContainerStatuses[0].RestartCount
	pods.WaitPod("server", func(pod *corev1.Pod) bool { return kube.Restarted(pod) && kube.Running(pod) })
	pods.WaitPod("broken", func(pod *corev1.Pod) bool {
		_, failure := kube.Failure(pod)
		return failure != nil && failure.Reason == "InvalidSysctl" && pod.Status.ContainerStatuses[0].RestartCount > restarts
	})
	m.wantShim()
	shell(t, "crishim doctor")
	shutdown := shell(t, "journalctl --boot=-1 --unit crishim.service --output cat _PID=1 | tail -n 5")
	if !strings.Contains(shutdown, "Stopped") || strings.Contains(shutdown, "timed out") {
		t.Errorf("the shim held up the shutdown:\n%s", shutdown)
	}
}
