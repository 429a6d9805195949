//go:build linux

// Package chaos churns healthy and broken pods on a real node while the shim,
// containerd, the kubelet and the state directory are made to fail.
package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

var (
	seed  = flag.Uint64("seed", 1, "seed for the order and timing of faults")
	kills = flag.Int("kills", 20, "how often to kill the shim at the least")
	laps  = flag.Int("laps", 1, "how often to go through the other faults")
)

func TestMain(m *testing.M) {
	if os.Getenv(shimVariable) == "" {
		node.Main(m)
	}
	if err := runShim(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type run struct {
	*testing.T
	node   *node.Node
	pods   *kube.Namespace
	random *rand.Rand
	counts map[string]int

	// steady maps pods that run throughout to their container's id.
	steady map[string]string
	// verdicts maps the failed containers whose records are intact to their reason.
	verdicts map[string]string
	// recordsLost means that this round has destroyed records.
	recordsLost bool
}

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *run) startShim() {
	r.Helper()
	self, err := os.Executable()
	r.must(err)
	shim := exec.Command(self, "--state-dir", stateDir, "--metrics-address", metricsAt, "--stuck-deadline", "10m")
	shim.Env = append(os.Environ(), shimVariable+"=1")
	r.node.Shim.StartCommand(shim)
}

func TestChaos(t *testing.T) {
	n := node.Kubernetes(t)
	r := &run{
		T: t, node: n, pods: n.Namespace(t), random: rand.New(rand.NewPCG(*seed, 0)),
		counts: map[string]int{}, steady: map[string]string{}, verdicts: map[string]string{},
	}
	r.must(os.MkdirAll(diskDir, 0o700))
	r.must(unix.Mount("tmpfs", diskDir, "tmpfs", 0, "size=8m"))
	r.startShim()
	// One quiet round makes the bridge and the folders that stay.
	r.round("no fault", churn{}, func() {})
	r.removePods()
	before := r.takeCensus()

	r.startSteadyPods()
	for lap := 0; lap < *laps || r.counts["shim killed"] < *kills; lap++ {
		if r.counts["shim killed"] < *kills {
			r.round("kills", churn{}, r.killShim)
		}
		if lap < *laps {
			r.round("runtime faults", churn{runtimeFails: true}, r.disturbRuntime)
			r.round("disk faults", churn{}, r.breakDisk)
			r.round("clock, panics and clients", churn{rulesFail: true}, r.misleadShim)
		}
	}
	r.removePods()
	r.wantNoLeaks(before)

	for _, where := range []trap{inSandbox, beforeSysctl, inWrite, inDiagnosis} {
		if r.counts["shim killed "+string(where)] = strings.Count(n.Shim.Log(), "killed "+string(where)); r.counts["shim killed "+string(where)] == 0 {
			t.Errorf("the shim was never killed %s", where)
		}
	}
	r.counts["interrupted starts made good"] = len(n.Shim.LogLines(`"action":"retry"`))
	t.Logf("seed %d: %v", *seed, r.counts)
}
