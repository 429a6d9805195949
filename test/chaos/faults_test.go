//go:build linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

// letRun chooses the moment of the next fault. It waits for nothing.
func (r *run) letRun(atMost time.Duration) {
	time.Sleep(time.Duration(r.random.Int64N(int64(atMost))))
}

func (r *run) write(file, text string) {
	r.Helper()
	r.must(os.WriteFile(file, []byte(text), 0o600))
}

// killShim kills at each trap, with a pod made to spring it, and then at random.
func (r *run) killShim() {
	baits := []struct {
		where trap
		pod   func(string) *corev1.Pod
	}{{inSandbox, ordered}, {beforeSysctl, ordered}, {inWrite, badSysctl}, {inDiagnosis, badScript}}
	for range 16 {
		if r.random.IntN(2) == 0 {
			r.create(plain)
		}
		r.letRun(1500 * time.Millisecond)
		r.node.Shim.Kill()
		r.counts["shim killed"]++
		r.startShim()
	}
	for _, i := range r.random.Perm(len(baits)) {
		r.write(trapFile, string(baits[i].where))
		r.create(baits[i].pod)
		kube.Eventually(r, "the shim to die "+string(baits[i].where), func() error {
			if r.node.Shim.Running() {
				return errors.New("it runs")
			}
			return nil
		})
		r.counts["shim killed"]++
		r.write(trapFile, string(noTrap))
		r.startShim()
	}
}

func (r *run) disturbRuntime() {
	faults := []func(){
		func() {
			r.node.Containerd.Kill()
			r.letRun(3 * time.Second)
			r.node.Containerd.Start(node.ContainerdConfig{})
			r.counts["containerd killed"]++
		},
		func() {
			r.node.Containerd.Freeze()
			r.letRun(8 * time.Second)
			r.node.Containerd.Thaw()
			r.counts["containerd frozen"]++
		},
		func() {
			r.node.Containerd.Start(node.ContainerdConfig{})
			r.counts["containerd restarted"]++
		},
		func() {
			r.node.Kubelet.Start(node.KubeletConfig{})
			r.counts["kubelet restarted"]++
		},
	}
	for _, i := range r.random.Perm(len(faults)) {
		r.create(plain, badSysctl)
		r.letRun(2 * time.Second)
		faults[i]()
	}
}

// whileStateFails holds a fault until it has hit a write, and a healthy pod has
// started under it.
func (r *run) whileStateFails(text string) {
	r.Helper()
	before := len(r.node.Shim.LogLines("failed open", text))
	r.create(badSysctl, ordered)
	r.pods.WaitPod(fmt.Sprint("pod-", r.counts["pods"]), kube.Running)
	kube.Eventually(r, "a write to fail with "+text, func() error {
		if len(r.node.Shim.LogLines("failed open", text)) == before {
			return errors.New("none has")
		}
		return nil
	})
}

func (r *run) breakDisk() {
	if err := os.WriteFile(diskDir+"/ballast", make([]byte, 9<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		r.Fatalf("filling the disk: %v", err)
	}
	r.whileStateFails("no space left")
	r.must(os.Remove(diskDir + "/ballast"))
	r.counts["state full"]++

	r.must(unix.Mount(diskDir, diskDir, "", unix.MS_BIND, ""))
	r.must(unix.Mount("", diskDir, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	r.whileStateFails("read-only file system")
	r.must(unix.Unmount(diskDir, unix.MNT_DETACH))
	r.counts["state read-only"]++

	// From here on records are destroyed, so those of earlier rounds are checked now.
	r.node.Shim.Kill()
	r.startShim()
	r.wantVerdicts()
	r.node.Shim.Kill()
	records, _ := filepath.Glob(stateDir + "/*/*.json")
	for _, record := range records {
		if r.random.IntN(2) == 0 {
			r.must(os.Truncate(record, r.random.Int64N(100)))
			r.counts["records truncated"]++
		}
	}
	r.startShim()
	r.create(badSysctl, plain)
	r.letRun(2 * time.Second)
	kube.Eventually(r, "the state directory to be deleted", func() error { return os.RemoveAll(stateDir) })
	r.counts["state deleted"]++
	r.create(badSysctl, badUser)
	r.recordsLost = true
}

func (r *run) misleadShim() {
	for _, offset := range []string{"-8760h", "8760h", "-1s"} {
		r.write(clockFile, offset)
		r.create(badSysctl, ordered)
		r.pods.WaitPod(fmt.Sprint("pod-", r.counts["pods"]-1), kube.Failed)
		r.counts["clock moved"]++
	}
	r.write(clockFile, "0s")

	r.write(trapFile, string(panicInRules))
	before := r.metric(`crishim_failed_open_total{step="panic"}`)
	r.create(badSysctl, func(name string) *corev1.Pod { return kube.WithSysctl(plain(name), "net.core.somaxconn", "99") })
	r.pods.WaitPod(fmt.Sprint("pod-", r.counts["pods"]), kube.Running)
	r.write(trapFile, string(noTrap))
	panics := r.metric(`crishim_failed_open_total{step="panic"}`) - before
	if r.counts["panics in rules"] += panics; panics == 0 {
		r.Error("no panic was counted")
	}
	r.abuseCalls()
}

func (r *run) abuseCalls() {
	client := r.node.Shimmed()
	// The streams are never read, and end with the connection.
	defer client.Conn.Close()
	for range 8 {
		_, err := client.GetContainerEvents(r.Context(), &cri.GetEventsRequest{})
		r.must(err)
		r.counts["streams left unread"]++
	}
	r.create(plain, badSysctl)
	for range 500 {
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(time.Duration(r.random.Int64N(int64(time.Millisecond))), cancel)
		if _, err := client.ListContainers(ctx, &cri.ListContainersRequest{}); err != nil {
			r.counts["calls cancelled"]++
		}
		cancel()
	}
	const size = 16<<20 - 16
	steady := strings.TrimPrefix(r.steady["steady-never"], "containerd://")
	for range 2 {
		if got := len(client.Output(steady, "head", "-c", fmt.Sprint(size), "/dev/zero")); got != size {
			r.Errorf("a reply of %d bytes came as %d", size, got)
		}
		r.counts["replies of 16 MiB"]++
	}
}
