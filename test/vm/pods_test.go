//go:build linux && vm

package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/crishim/crishim/test/podcase"
)

func TestSysctlVerdictsOnThisKernel(t *testing.T) {
	boot(t)
	// Each setting starts a container.
	sample := "60"
	if hasKVM() {
		sample = "250"
	}
	// In namespaces of its own, pods that come and go do not change what it compares.
	output, err := try(`modprobe --all nf_conntrack br_netfilter sctp
		CRISHIM_TEST_MACHINE=1 CRISHIM_TEST_SYSCTLS=` + sample + ` unshare --net --ipc sysctl.test -test.v -test.run 'VerdictsAgree|TrialsLeave|NothingWrites'`)
	t.Log(output)
	if err != nil || strings.Count(output, "--- PASS") != 4 {
		t.Errorf("want four tests to pass: %v", err)
	}
}

// podsAtOnce is how many pods an emulated machine starts well within a case's patience.
const podsAtOnce = 4

// TestPodCases has subtests BATCH/TOPIC/CASE.
func TestPodCases(t *testing.T) {
	m := installed(t)
	topics, err := podcase.Load("../e2e/cases")
	if err != nil {
		t.Fatal(err)
	}
	images, err := podcase.Images(topics)
	if err != nil {
		t.Fatal(err)
	}
	for _, described := range images {
		m.control.OfferImage(described)
	}
	for _, topic := range topics {
		for i, cases := range slices.Collect(slices.Chunk(topic.Cases, podsAtOnce)) {
			topic.Cases = cases
			t.Run(fmt.Sprint(topic.Name, "-", i), func(t *testing.T) { podcase.Run(t, m.Cluster, "vm", []podcase.Topic{topic}) })
		}
	}
}
