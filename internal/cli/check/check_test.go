package check

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/crishim/crishim/internal/cli/manifest"
	"github.com/crishim/crishim/internal/sysctl"
	"github.com/crishim/crishim/pkg/translate"
)

// byValue stands in for the kernel: a key's value names its outcome.
func byValue(_ context.Context, pod sysctl.Pod) (verdict sysctl.Result) {
	for _, key := range slices.Sorted(maps.Keys(pod.Sysctls)) {
		value := pod.Sysctls[key]
		verdict.Findings = append(verdict.Findings, sysctl.Finding{Setting: sysctl.Setting{Key: key, Value: value}, Outcome: sysctl.Outcome(value), Reason: "Bad"})
	}
	return verdict
}

func read(t *testing.T, text string) *manifest.File {
	t.Helper()
	file, err := manifest.Read("f", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func outline(t *testing.T, os, text string) string {
	t.Helper()
	file := read(t, text)
	var lines []string
	for _, f := range (Checker{os, byValue}).Run(t.Context(), []*manifest.File{file}).Findings {
		if f.Fix == "" && f.Reason != "Bad" && f.Reason != SysctlValueAltered {
			t.Errorf("no fix: %+v", f)
		}
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Reason, " ", f.Field))
	}
	for _, problem := range file.Problems() {
		lines = append(lines, problem.Error())
	}
	return strings.Join(lines, "; ")
}

func TestFindings(t *testing.T) {
	const app, at = "containers: [{name: app}], ", " spec.securityContext.sysctls[0]"
	one := func(name, value string) string {
		return app + "securityContext: {sysctls: [{name: " + name + ", value: " + value + "}]}"
	}
	for _, c := range []struct{ os, spec, want string }{
		{"linux", one("net/ipv4/tcp_syncookies", "accepted"), ""},
		{"linux", one("net.ipv4.tcp_syncookies", "fails"), "error Bad" + at},
		{"linux", one("net.ipv4.tcp_syncookies", "altered"), "warning SysctlValueAltered" + at},
		{"linux", one("net.ipv4.tcp_syncookies", "1"), "warning UnquotedValue" + at + ".value"},
		{"linux", one("net.core.somaxconn", "unchecked"), "not-checked NotChecked" + at + "; warning SysctlForbidden" + at},
		{"linux", one("net.ipv4.tcp_syncookies", "fails") + ", runtimeClassName: kata", "not-checked NotChecked" + at},
		{"linux", app + "securityContext: {sysctls: {a: b}}", "f:2: spec.securityContext.sysctls must be a list"},
		{"linux", app + "initContainers: [{resources: {limits: {memory: 128m}}}]", "error MemoryLimitTooLow spec.initContainers[0].resources.limits.memory"},
		{"linux", app + "resources: {limits: {memory: 512}}", "error MemoryLimitTooLow spec.resources.limits.memory"},
		{"linux", "containers: [{resources: {requests: {memory: 64m}, limits: {memory: 1288490188800m}}}]", "warning MemoryInMillibytes spec.containers[0].resources.requests.memory"},
		{"linux", `containers: [{env: [{name: A, value: "\0"}]}]`, "error InvalidEnvironment spec.containers[0].env[0].value"},
		{"linux", "container: []", "not-checked NotChecked spec.containers"},
		{"linux", app + "securityContext: {fsGroup: 1}", ""},
		{"windows", app + "securityContext: {fsGroup: 1}", "warning UnsupportedOnWindows spec.securityContext.fsGroup"},
		{"windows", app + "securityContext: {fsGroup: 1}, os: {name: linux}", ""},
		{"linux", app + "securityContext: {fsGroup: 1}, os: {name: windows}", "error UnsupportedOnWindows spec.securityContext.fsGroup"},
		{"linux", app + "hostUsers: no, nodeSelector: {kubernetes.io/os: windows}", "error UnsupportedOnWindows spec.hostUsers"},
		{"linux", app + "hostPID: true, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}]}}}", "warning UnsupportedOnWindows spec.hostPID"},
		{"windows", one("a", "b"), "error UnsupportedOnWindows spec.securityContext.sysctls"},
		{"windows", "containers: [{securityContext: {privileged: false}}]", ""},
		{"linux", "containers: [{securityContext: {privileged: false}}], hostPID: false, os: {name: windows}", "error UnsupportedOnWindows spec.containers[0].securityContext.privileged"},
	} {
		if got := outline(t, c.os, "kind: Pod\nspec: {"+c.spec+"}"); got != c.want {
			t.Errorf("%s on %s:\n got %s\nwant %s", c.spec, c.os, got, c.want)
		}
	}
}

func TestEveryKindOfWorkload(t *testing.T) {
	const template = "{template: {spec: {containers: [{resources: {limits: {memory: 1m}}}]}}}"
	for kind, spec := range map[string]string{
		"Deployment": template, "StatefulSet": template, "DaemonSet": template, "ReplicaSet": template, "Job": template,
		"CronJob": "{jobTemplate: {spec: " + template + "}}", "Rollout": template,
	} {
		if got := outline(t, "linux", "kind: "+kind+"\nspec: "+spec); strings.HasPrefix(got, "error MemoryLimitTooLow") == (kind == "Rollout") {
			t.Errorf("%s: %q", kind, got)
		}
	}
}

func TestFixRemovesEveryOptionOfTheTable(t *testing.T) {
	nest := func(path string) string {
		text := "x"
		for _, step := range slices.Backward(strings.Split(path, ".")) {
			if name, isList := strings.CutSuffix(step, "[]"); isList {
				text = name + ": [{name: v, " + text + "}]"
			} else if text == "x" {
				text = step + ": x"
			} else {
				text = step + ": {" + text + "}"
			}
		}
		return text
	}
	for _, option := range translate.LinuxOnlyOptions() {
		for path, frame := range map[string]string{option.Pod: "{containers: [{name: a}], %s}", option.Container: "{containers: [{name: a, %s}]}"} {
			if path == "" {
				continue
			}
			text := "kind: Pod\nspec: " + fmt.Sprintf(frame, nest(path))
			file := read(t, text)
			if removed := (Checker{OS: "linux"}).Fix(file); len(removed) > 0 {
				t.Errorf("removed from a Linux pod: %v", removed)
			}
			removed := Checker{OS: "windows"}.Fix(file)
			if fixed, err := file.Text(); err != nil || len(removed) != 1 || strings.Contains(fixed, ": x") || outline(t, "windows", fixed) != "" {
				t.Errorf("%s became %s, %v", text, fixed, err)
			}
		}
	}
}

func TestLoadWalksDirectoriesAndGoesOnAfterABadFile(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a.yaml": "a: b: c", "sub/b.YML": "kind: Pod", ".git/c.yaml": "kind: Pod", "README.md": ": :"} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files, problems := Load([]string{dir, filepath.Join(dir, "gone"), "-"}, strings.NewReader("kind: Job"))
	if len(files) != 2 || files[0].Name != filepath.Join(dir, "sub", "b.YML") || files[1].Name != "<stdin>" || len(problems) != 2 {
		t.Errorf("files %v, problems %v", files, problems)
	}
}

func FuzzQuantityAgreesWithKubernetes(f *testing.F) {
	for _, text := range []string{"128m", "128Mi", "1.5Gi", "1e3", "1E", "128MB", "128mi", "1K", "0x10", "Inf", "", "131072000m", ".5k", "+1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Kubernetes takes a long time over huge exponents, and reads a lone suffix as 0.
		if i := strings.IndexAny(text, "eE"); (i >= 0 && len(text)-i > 3) || len(text) > 30 || !strings.ContainsAny(strings.SplitN(strings.ToLower(text), "e", 2)[0], "123456789") {
			return
		}
		want, err := resource.ParseQuantity(text)
		got, ok := ParseQuantity(text)
		if ok != (err == nil && want.Sign() >= 0) {
			t.Fatalf("%q: taken is %t, and Kubernetes says %v", text, ok, err)
		}
		if ok && want.CmpInt64(1<<40) < 0 && (got < want.Value()-1 || got > want.Value()+1) {
			t.Errorf("%q is %d, want %d", text, got, want.Value())
		}
	})
}
