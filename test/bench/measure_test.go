//go:build linux && bench

// Package bench measures what crishim costs, as ratios within one run. See
// docs/performance.md.
package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func TestMain(m *testing.M) { node.Main(m, "benchproxy") }

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// route is one way to reach the runtime.
type route struct {
	name   string
	client *node.CRI
}

// launch runs a proxy until the benchmark ends. Its arguments are made for its socket.
func launch(b *testing.B, n *node.Node, name string, command func(socket string) *exec.Cmd) (route, int) {
	b.Helper()
	dir, err := os.MkdirTemp("/run", name)
	check(b, err)
	socket := filepath.Join(dir, "socket")
	process := command(socket)
	check(b, process.Start())
	b.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	client := n.Dial(socket)
	kube.Eventually(b, name, func() error {
		_, err := client.Version(b.Context(), &cri.VersionRequest{})
		return err
	})
	return route{name, client}, process.Process.Pid
}

// interleave takes one sample of each route in every round, in a shuffled order,
// so that a change in the machine's load falls on all alike. It returns medians.
func interleave(routes []route, rounds int, sample func(route) time.Duration) map[string]time.Duration {
	random := rand.New(rand.NewPCG(1, 1))
	samples := map[string][]time.Duration{}
	warmUp := rounds / 10
	for round := range warmUp + rounds {
		for _, i := range random.Perm(len(routes)) {
			if took := sample(routes[i]); round >= warmUp {
				samples[routes[i].name] = append(samples[routes[i].name], took)
			}
		}
	}
	medians := map[string]time.Duration{}
	for name, all := range samples {
		slices.Sort(all)
		medians[name] = all[len(all)/2]
	}
	return medians
}

func timed(b *testing.B, call func(*node.CRI) error) func(route) time.Duration {
	b.Helper()
	return func(r route) time.Duration {
		began := time.Now()
		check(b, call(r.client))
		return time.Since(began)
	}
}

// report gives the direct median, and every other route's as a ratio to it.
func report(b *testing.B, medians map[string]time.Duration, target float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	for name, median := range medians {
		if name == "direct" {
			b.ReportMetric(float64(median.Microseconds()), "direct-µs")
		} else {
			b.ReportMetric(float64(median)/float64(medians["direct"]), name+"/direct")
		}
	}
	if target > 0 {
		judge(b, float64(medians["crishim"])/float64(medians["direct"]), target)
	}
}

// judge says whether a row meets its target. A miss fails nothing, since a busy machine can cause one.
func judge(b *testing.B, got, target float64) {
	b.Helper()
	result := "met"
	if got > target {
		result = "MISSED"
	}
	b.ReportMetric(target, "target")
	b.Logf("%.3f against a target of %g: %s", got, target, result)
}

// memoryMiB adds up one line of a file in /proc for some processes.
func memoryMiB(b *testing.B, file, field string, pids ...int) (total float64) {
	b.Helper()
	for _, pid := range pids {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		check(b, err)
		_, line, _ := strings.Cut(string(text), "\n"+field+":")
		var kib float64
		_, err = fmt.Sscan(line, &kib)
		check(b, err)
		total += kib / 1024
	}
	return total
}
