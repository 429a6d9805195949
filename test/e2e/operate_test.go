//go:build linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/internal/cli/doctor"
	"github.com/crishim/crishim/internal/daemon/admin"
	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func waitForText(t *testing.T, read func() string, texts ...string) {
	t.Helper()
	kube.Eventually(t, fmt.Sprintf("%q", texts), func() error {
		got := read()
		for _, text := range texts {
			if !strings.Contains(got, text) {
				return errors.New(got)
			}
		}
		return nil
	})
}

func page(t *testing.T, path string) func() string {
	t.Helper()
	return func() string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:9464"+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		// A metric's help text can read like a sample of it.
		return reply.Status + "\n" + regexp.MustCompile(`(?m)^# .*\n`).ReplaceAllString(string(body), "")
	}
}

func TestObserveThenEnforceByReload(t *testing.T) {
	const file, metrics = "/etc/crishim/config.yaml", "metricsAddress: 127.0.0.1:9464\n"
	n := node.Kubernetes(t)
	n.WriteFile(file, metrics+"mode: observe\n")
	n.Shim.Start("--log-level=debug")
	status := func() string { text, _ := n.Run(node.Binary(), "status"); return text }
	pods := n.Namespace(t)
	pods.Create(withBadSysctl("broken", corev1.RestartPolicyNever))

	waitForText(t, status, "Mode:         observe", "containerd", pods.Name+"/broken", "terminal InvalidSysctl (spec)", "observed only")
	waitForText(t, func() string { return kube.DescribeEvents(pods.Events("broken")) }, "FailedCreatePodSandBox")
	if events := kube.DescribeEvents(pods.Events("broken")); strings.Contains(events, "InvalidSysctl") || len(recordsOf(pods.Pod("broken"))) > 0 {
		t.Errorf("observe mode changed something: %s", events)
	}

	n.WriteFile(file, metrics+"mode: enforce\nmoed: x\n")
	n.Shim.Signal(syscall.SIGHUP)
	waitForText(t, n.Shim.Log, `line 3: unknown key \"moed\"; the nearest is mode`)
	waitForText(t, status, "Mode:         observe")

	n.WriteFile(file, metrics)
	n.Shim.Signal(syscall.SIGHUP)
	secret := kube.NewPod("secret")
	// runc refuses the first value, and only the second stops crun.
	secret.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "TOKEN", Value: "hunter2\x00x"}, {Name: "HUGE", Value: strings.Repeat("hunter2", 20_000)}}
	waitForText(t, status, "Mode:         enforce")
	pods.Create(secret)
	pods.WaitPod("secret", kube.Failed)
	wantFailure(t, pods.WaitPod("broken", kube.Failed), "InvalidSysctl", 78)

	text, _ := n.Run(node.Binary(), "status", "-o", "json")
	var current admin.Status
	if err := json.Unmarshal([]byte(text), &current); err != nil || !current.Upstream.Healthy || current.PID != n.Shim.PID() || current.StandIns.Containers == 0 {
		t.Errorf("status is %s, %v", text, err)
	}
	if strings.Contains(n.Shim.Log()+text, "hunter2") {
		t.Error("an environment value is in the log or the status")
	}
	waitForText(t, page(t, "/metrics"),
		`crishim_verdicts_total{action="terminal",class="spec",mode="observe",reason="InvalidSysctl"}`,
		`crishim_verdicts_total{action="terminal",class="spec",mode="enforce",reason="InvalidSysctl"} 2`,
		`crishim_calls_total{code="OK",method="ListContainers"}`, `crishim_call_duration_seconds_count{method="RunPodSandbox"}`,
		`crishim_config_reloads_total{result="failure"} 1`, `crishim_failed_open_total{step="panic"} 0`,
		`crishim_stand_ins{kind="sandbox"}`, "crishim_upstream_up 1", "crishim_enforcing 1")
	waitForText(t, page(t, "/readyz"), "200 OK")

	n.Containerd.Stop()
	waitForText(t, page(t, "/readyz"), "503", "containerd does not answer")
	waitForText(t, page(t, "/healthz"), "200 OK")
	if text, code := n.Run(node.Binary(), "status"); code != 1 || !strings.Contains(text, "does not answer") {
		t.Errorf("without containerd, status exits %d:\n%s", code, text)
	}
	n.Containerd.Start(node.ContainerdConfig{})
}

func TestTypoInTheFileLeavesTheNodeUpInObserveMode(t *testing.T) {
	const file, metrics = "/etc/crishim/config.yaml", "metricsAddress: 127.0.0.1:9464\n"
	n := node.Kubernetes(t)
	n.WriteFile(file, "nodeFaultGrase: 1m\n"+metrics)
	n.Shim.Start("--mode=enforce")
	pods := n.Namespace(t)
	pods.Create(kube.NewPod("healthy"))
	pods.WaitPod("healthy", kube.Running)
	const cause = "the nearest is nodeFaultGrace"
	expect := func(wantCode int, args string, texts ...string) {
		t.Helper()
		text, code := n.Run(node.Binary(), strings.Fields(args)...)
		if code != wantCode || slices.ContainsFunc(texts, func(want string) bool { return !strings.Contains(text, want) }) {
			t.Errorf("crishim %s exits %d, want %d and %q:\n%s", args, code, wantCode, texts, text)
		}
	}
	expect(0, "status", "Mode:         observe", cause)
	expect(1, "doctor", cause)
	expect(2, "config check", "line 1", cause)
	waitForText(t, n.Shim.Log, "serves in observe mode")
	waitForText(t, page(t, "/metrics"), "crishim_config_valid 0", "crishim_enforcing 0")

	n.WriteFile(file, metrics)
	expect(0, "config check "+file, "has no errors")
	expect(1, "doctor", "Reload the shim")
	n.Shim.Signal(syscall.SIGHUP)
	waitForText(t, page(t, "/metrics"), "crishim_config_valid 1", "crishim_enforcing 1")
}

func TestDoctorNamesEachProblemWithAFix(t *testing.T) {
	n := node.Kubernetes(t)
	t.Setenv("CONTAINER_RUNTIME_ENDPOINT", "")
	expect := func(want string) {
		t.Helper()
		kube.Eventually(t, "doctor to find "+want, func() error {
			text, code := n.Run(node.Binary(), "doctor", "-o", "json")
			var report doctor.Report
			if err := json.Unmarshal([]byte(text), &report); err != nil {
				return fmt.Errorf("%w: %s", kube.ErrHopeless, text)
			}
			var problems []string
			for _, check := range report.Checks {
				if check.Result != doctor.OK && check.Fix != "" {
					problems = append(problems, check.Name+" "+string(check.Result))
				}
			}
			if got := strings.Join(problems, ", "); got != want || (code == 1) != strings.Contains(want, "failed") {
				return fmt.Errorf("exit code %d: %s", code, text)
			}
			return nil
		})
	}
	expect("crictl warning")
	n.WriteFile("/etc/crictl.yaml", "runtime-endpoint: unix://"+node.ShimSocket)
	expect("")

	n.WriteFile("/etc/crishim/config.yaml", "mode: maybe")
	if err := errors.Join(os.Chmod(node.ShimSocket, 0o666), os.Chmod(node.StateDir, 0o777)); err != nil {
		t.Fatal(err)
	}
	expect("configuration failed, socket failed, state failed")
	if err := errors.Join(os.Chmod(node.ShimSocket, 0o600), os.Chmod(node.StateDir, 0o700), os.Remove("/etc/crishim/config.yaml")); err != nil {
		t.Fatal(err)
	}

	n.Kubelet.Start(node.KubeletConfig{Direct: true})
	expect("kubelet failed")
	n.Shim.Stop()
	n.Containerd.Stop()
	expect("shim failed, containerd failed, kubelet failed, socket failed")
}
