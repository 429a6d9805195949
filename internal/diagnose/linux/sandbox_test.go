package linux

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/pkg/errors"
)

func TestSandboxFailures(t *testing.T) {
	const (
		task      = "failed to create containerd task: "
		killed    = task + "container init was OOM-killed (memory limit too low?)"
		untouched = "max 0\n"
		reached   = "max 3\n"
	)
	for _, c := range []struct {
		name, text    string
		asked         int64
		limit, events string
		reason        errors.Reason
		class         errors.Class
		repeats       int
	}{
		{"millibytes", task + "mkdir: cannot allocate memory", 1, "0", untouched, errors.MemoryLimitTooLow, errors.ClassSpec, 0},
		{"millibytes, new words", task + "it broke", 1, "0", untouched, errors.MemoryLimitTooLow, errors.ClassSpec, 0},
		{"borderline", killed, 2 << 20, "2097152", reached, errors.MemoryLimitTooLow, errors.ClassSpec, borderlineRepeats},
		{"small, but not reached", killed, 2 << 20, "2097152", untouched, errors.ContainerInitDied, errors.ClassTransient, 0},
		{"ample", killed, 1 << 30, "1073741824", reached, errors.ContainerInitDied, errors.ClassTransient, 0},
		{"another container has no limit", killed, 1, "max", untouched, errors.ContainerInitDied, errors.ClassTransient, 0},
		{"another fault first", "failed to setup network for sandbox: no", 1, "0", untouched, errors.PodNetworkNotReady, errors.ClassTransient, 0},
		{"the pause image's command", task + `exec: "/p": stat /p: no such file or directory`, 0, "max", "", errors.SandboxImageUnusable, errors.ClassNode, 0},
		{"the pause image's user", "no users found", 0, "max", "", errors.SandboxImageUnusable, errors.ClassNode, 0},
		{"text alone", task + "write /proc/sys/kernel/sem: invalid argument", 0, "max", "", "", "", 0},
	} {
		d := New(nil)
		d.cgroupRoot = t.TempDir()
		for name, content := range map[string]string{"memory.max": c.limit, "memory.events": c.events} {
			if err := os.WriteFile(filepath.Join(d.cgroupRoot, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		got, err := diagnose(t, d, evidence.Failure{Stage: errors.StageSandbox, Text: c.text, Sandbox: &cri.PodSandboxConfig{
			Linux: &cri.LinuxPodSandboxConfig{CgroupParent: "/", Resources: &cri.LinuxContainerResources{MemoryLimitInBytes: c.asked}},
		}})
		if err != nil || got.Reason != c.reason || got.Class != c.class || got.Repeats != c.repeats {
			t.Errorf("%s: got %+v, %v", c.name, got, err)
		}
	}
}

func TestTextAloneNeverEndsAPod(t *testing.T) {
	for _, text := range []string{
		`exec: "x": executable file not found in $PATH`, "exec format error", "invalid environment variable", "no users found",
		`error mounting "/a" to rootfs at "/b": not a directory`,
	} {
		got, err := diagnose(t, New(nil), evidence.Failure{Stage: errors.StageCreate, Text: text, Container: &cri.ContainerConfig{
			Linux: &cri.LinuxContainerConfig{SecurityContext: &cri.LinuxContainerSecurityContext{RunAsUser: &cri.Int64Value{Value: 1}}},
		}})
		if err != nil || got.Known() {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestRuntimeTextWithAnEnvironmentValueIsDropped(t *testing.T) {
	config := &cri.ContainerConfig{Envs: []*cri.KeyValue{{Key: "TOKEN", Value: []byte("hunter2")}}}
	got, _ := diagnose(t, New(nil), evidence.Failure{Stage: errors.StageCreate, Text: "error running hook #0: bad token hunter2", Container: config})
	if got.Reason != errors.RuntimeHookFailed || strings.Contains(got.Message(), "hunter2") {
		t.Errorf("got %s", got)
	}
}

func diagnose(t *testing.T, d *Node, f evidence.Failure) (errors.Diagnosis, error) {
	got, err := d.Diagnose(t.Context(), f, errors.Explain(f.Text))
	if !got.Known() {
		got = finding.WithoutEvidence(errors.Explain(f.Text))
	}
	return got, err
}
