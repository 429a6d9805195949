//go:build linux

package cri

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/crishim/crishim/test/node"
)

// needRealImages are the specs that depend on the content of critest's own images, for which
// the node's registry has only busybox. They fail on containerd alone, some after a long wait.
var needRealImages = []string{
	"support execSync with timeout", "portforward in host network",
	"support HostPID", "support HostIpc is", "support ContainerPID", "support RunAsUserName", "support MaskedPaths",
	"primary UID belongs to some groups in the image", "allow privilege escalation when", "should support container log",
	"should be pulled and removed", "should not have Uid|Username empty", "exactly 3 image in the result list",
}

// Every spec that passes on containerd alone passes through the shim. Only those that
// fail through the shim need a second run, on containerd, to tell whose fault it is.
func TestCritest(t *testing.T) {
	n := node.Runtime(t)
	shimmed := critest(t, n, node.ShimSocket, "-ginkgo.skip="+anyOf(needRealImages))
	passed := 0
	var failed []string
	for name, spec := range shimmed {
		if spec.State == "passed" {
			passed++
		} else {
			failed = append(failed, name)
		}
	}
	t.Logf("%d specs pass through the shim, and %d do not", passed, len(failed))
	// A floor, so that a broken node, on which everything fails both ways, is no success.
	const floor = 90
	if passed < floor {
		t.Errorf("only %d specs pass, want at least %d", passed, floor)
	}
	if len(failed) == 0 {
		return
	}
	direct := critest(t, n, node.ContainerdSocket, "-ginkgo.focus="+anyOf(failed))
	for _, name := range failed {
		if spec, ran := direct[name]; !ran || spec.State == "passed" {
			t.Errorf("fails only through the shim: %s\n%s", name, shimmed[name].Failure.Message)
		} else {
			t.Logf("fails on containerd alone too: %s", name)
		}
	}
}

func anyOf(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = regexp.QuoteMeta(text)
	}
	return strings.Join(quoted, "|")
}

// specReport is a spec in Ginkgo's JSON report.
type specReport struct {
	ContainerHierarchyTexts []string
	LeafNodeType            string
	LeafNodeText            string
	State                   string
	Failure                 struct{ Message string }
}

// critest returns the specs that ran, by their full names.
func critest(t *testing.T, n *node.Node, socket, selection string) map[string]specReport {
	t.Helper()
	report := filepath.Join(t.TempDir(), "report.json")
	output, _ := n.Run("critest", "-runtime-endpoint=unix://"+socket, "-image-endpoint=unix://"+socket,
		"-ginkgo.seed=1", "-ginkgo.no-color", "-ginkgo.json-report="+report, selection)
	var suites []struct{ SpecReports []specReport }
	text, err := os.ReadFile(report)
	if err == nil {
		err = json.Unmarshal(text, &suites)
	}
	if err != nil {
		t.Fatalf("critest's report: %v\n%s", err, output)
	}
	specs := map[string]specReport{}
	for _, suite := range suites {
		for _, spec := range suite.SpecReports {
			if spec.LeafNodeType == "It" && spec.State != "skipped" && spec.State != "pending" {
				specs[strings.Join(append(spec.ContainerHierarchyTexts, spec.LeafNodeText), " ")] = spec
			}
		}
	}
	return specs
}
