//go:build linux

package sysctl_test

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/crishim/crishim/internal/cli/check"
	"github.com/crishim/crishim/test/node"
	"github.com/crishim/crishim/test/podcase"
)

// unsettled are the pod cases that only a real attempt decides.
var unsettled = []string{"sysctl-congestion", "sysctl-no-interface", "sysctl-user-namespace", "sysctl-eth0", "sysctl-order-in-user-namespace"}

// The kubelet's tests hold the real node to the same cases.
func TestCheckAgreesWithThePodCases(t *testing.T) {
	n := node.Containerd(t)
	topics, err := podcase.Load(node.Checkout() + "/test/e2e/cases")
	if err != nil {
		t.Fatal(err)
	}
	// The checkout may be closed to other users.
	const binary = "/run/crishim-for-all"
	if output, code := n.Run("install", "-m", "0755", node.Binary(), binary); code != 0 {
		t.Fatal(output)
	}
	cases := topics[slices.IndexFunc(topics, func(topic podcase.Topic) bool { return topic.Name == "sysctls" })].Cases
	for _, uid := range []uint32{0, 65534} {
		for _, c := range cases {
			report, code := runCheck(t, binary, uid, c)
			var reasons []string
			message := ""
			for _, finding := range report.Findings {
				if finding.Severity == check.SeverityError {
					reasons, message = append(reasons, string(finding.Reason)), message+finding.Message
				}
			}
			var ok bool
			switch unchecked := report.Summary.NotChecked > 0; {
			case slices.Contains(unsettled, c.Name):
				ok = unchecked && code == 0
			case unchecked:
				// Kernels and distributions differ in what they let a user try.
				t.Logf("%s is not checked as uid %d", c.Name, uid)
				ok = uid != 0 && (code == 0 || c.Want != podcase.Runs)
			case c.Want == podcase.Runs:
				ok = code == 0
			default:
				ok = code == 1 && reasons[0] == c.Reason && !slices.ContainsFunc(c.Mentions, func(text string) bool { return !strings.Contains(message, text) })
			}
			if !ok {
				t.Errorf("%s as uid %d: exit %d, %+v", c.Name, uid, code, report)
			}
			if c.Name == "sysctl-commas" && code != 1 && as(uid, "unshare", "--map-root-user", "--net", "true").Run() == nil {
				t.Errorf("uid %d may make namespaces, but nothing was tried: %+v", uid, report)
			}
		}
	}
}

func as(uid uint32, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = "/"
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	return command
}

func runCheck(t *testing.T, binary string, uid uint32, c podcase.Case) (report check.Report, code int) {
	t.Helper()
	manifest, err := json.Marshal(map[string]any{"kind": "Pod", "spec": c.Pod().Spec})
	if err != nil {
		t.Fatal(err)
	}
	command := as(uid, binary, "check", "-o", "json", "-")
	command.Stdin = bytes.NewReader(manifest)
	output, runErr := command.Output()
	if err := json.Unmarshal(output, &report); err != nil {
		t.Fatalf("%s: %v, %v", c.Name, runErr, err)
	}
	return report, command.ProcessState.ExitCode()
}
