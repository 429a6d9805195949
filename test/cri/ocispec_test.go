//go:build linux

package cri

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/containerd"
	"github.com/crishim/crishim/pkg/translate"
	"github.com/crishim/crishim/test/node"
)

// useBaseSpec gives the handler "based" containerd's default spec with changes.
func useBaseSpec(t *testing.T, n *node.Node, change func(spec map[string]any)) {
	t.Helper()
	text, _ := n.Run("ctr", "oci", "spec")
	var spec map[string]any
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	// The default limit on open files may be above the node's.
	delete(spec["process"].(map[string]any), "rlimits")
	change(spec)
	encoded, _ := json.Marshal(spec)
	n.WriteFile("/etc/containerd/base.json", string(encoded))
	n.Containerd.Start(node.ContainerdConfig{Handlers: []node.Handler{{Name: "based", Settings: `base_runtime_spec = "/etc/containerd/base.json"`}}})
	n.Shim.Start("--rewrite-oci-spec")
	n.Shim.WaitReady()
}

func createBased(t *testing.T, c *node.CRI, change func(*runtimeapi.ContainerConfig)) (id string, err error) {
	t.Helper()
	sandbox := node.SandboxConfig("based")
	made, err := c.RunPodSandbox(t.Context(), &runtimeapi.RunPodSandboxRequest{Config: sandbox, RuntimeHandler: "based"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Remove(made.GetPodSandboxId()) })
	config := node.ContainerConfig(sandbox, "app")
	change(config)
	created, err := c.CreateContainer(t.Context(), &runtimeapi.CreateContainerRequest{PodSandboxId: made.GetPodSandboxId(), SandboxConfig: sandbox, Config: config})
	return created.GetContainerId(), err
}

func startCreated(t *testing.T, c *node.CRI, id string, err error) {
	t.Helper()
	if err == nil {
		_, err = c.StartContainer(t.Context(), &runtimeapi.StartContainerRequest{ContainerId: id})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestOCISpecIsRewrittenBeforeTheStart(t *testing.T) {
	const largeNumber = "9007199254740993" // A float64 cannot hold it.
	n := node.Runtime(t)
	useBaseSpec(t, n, func(spec map[string]any) {
		spec["windows"] = map[string]any{"layerFolders": []string{`C:\stray`}}
		spec["process"].(map[string]any)["rlimits"] = []any{
			map[string]any{"type": "RLIMIT_FSIZE", "hard": json.Number(largeNumber), "soft": json.Number(largeNumber)},
		}
	})
	// The container reads the very file from which the runtime started it.
	const bundles = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"
	seenBy := func(c *node.CRI) (spec, limits string) {
		id, err := createBased(t, c, func(config *runtimeapi.ContainerConfig) {
			config.Mounts = []*runtimeapi.Mount{{HostPath: bundles, ContainerPath: "/bundles", Readonly: true}}
		})
		startCreated(t, c, id, err)
		return c.Output(id, "cat", "/bundles/"+id+"/config.json"), c.Output(id, "cat", "/proc/1/limits")
	}
	if spec, _ := seenBy(n.Direct()); !strings.Contains(spec, "stray") {
		t.Fatalf("without the shim the spec has no windows section: %s", spec)
	}
	spec, limits := seenBy(n.Shimmed())
	if strings.Contains(spec, `"windows"`) || !strings.Contains(limits, largeNumber) {
		t.Errorf("spec: %s\nlimits: %s", spec, limits)
	}
	if len(n.Shim.LogLines(`"field":"windows"`)) == 0 {
		t.Error("the edit was not logged")
	}

	n.Shim.Start()
	n.Shim.WaitReady()
	if spec, _ := seenBy(n.Shimmed()); !strings.Contains(spec, "stray") {
		t.Error("the spec was rewritten without the flag")
	}
}

// A Linux runtime cannot run a whole Windows spec, so this one keeps its linux
// section and takes the rest of the Windows policy, whose effect a process can see.
func TestContainerRunsWithTheReplacedSpec(t *testing.T) {
	n := node.Containerd(t)
	c := n.Direct()
	sandbox := node.SandboxConfig("replaced")
	config := node.ContainerConfig(sandbox, "app")
	config.Linux.SecurityContext.RunAsUser = &runtimeapi.Int64Value{Value: 1234}
	id := c.Create(c.Sandbox(sandbox), sandbox, config)

	client := containerd.New(c.Conn)
	stored, err := client.Container(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	fitted, _, err := translate.Spec(stored.GetSpec().GetValue(), translate.Node{OS: translate.Windows})
	var original, forWindows map[string]json.RawMessage
	if err != nil || json.Unmarshal(stored.GetSpec().GetValue(), &original) != nil || json.Unmarshal(fitted, &forWindows) != nil {
		t.Fatalf("%s: %v", fitted, err)
	}
	original["process"], original["future"] = forWindows["process"], json.RawMessage("18446744073709551615")
	spec, _ := json.Marshal(original)
	startCreated(t, c, id, client.ReplaceSpec(t.Context(), stored, spec))
	if uid := c.Output(id, "stat", "-c", "%u", "/proc/1"); uid != "0\n" {
		t.Errorf("the process runs as %q, so runAsUser was not dropped", uid)
	}
	if stored, err = client.Container(t.Context(), id); err != nil || !bytes.Equal(stored.GetSpec().GetValue(), spec) {
		t.Errorf("containerd did not keep the spec's bytes: %v", err)
	}
}

func TestSysctlsOfABaseSpecAreChecked(t *testing.T) {
	n := node.Runtime(t)
	useBaseSpec(t, n, func(spec map[string]any) {
		spec["linux"].(map[string]any)["sysctl"] = map[string]string{"kernel.shm_rmid_forced": "hello"}
	})
	_, err := createBased(t, n.Shimmed(), func(*runtimeapi.ContainerConfig) {})
	if err == nil || !strings.Contains(err.Error(), "InvalidSysctl") || !strings.Contains(err.Error(), "base_runtime_spec") {
		t.Errorf("got %v", err)
	}
}
