package containerd

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Settings is the part of containerd's CRI configuration that verdicts depend on.
type Settings struct {
	Containerd struct {
		DefaultHandler string             `json:"defaultRuntimeName"`
		Handlers       map[string]Handler `json:"runtimes"`
	} `json:"containerd"`
	// UnprivilegedPorts and UnprivilegedICMP make containerd add a sysctl each.
	UnprivilegedPorts bool `json:"enableUnprivilegedPorts"`
	UnprivilegedICMP  bool `json:"enableUnprivilegedICMP"`
}

// Handler is one configured runtime, as a RuntimeClass names it.
type Handler struct {
	Type      string `json:"runtimeType"`
	Path      string `json:"runtimePath"`
	Sandboxer string `json:"sandboxer"`
	Options   struct {
		BinaryName      string
		SandboxPlatform string
	} `json:"options"`
}

// Settings reads containerd's configuration as it is now.
func (c *Client) Settings(ctx context.Context) (Settings, error) {
	var settings Settings
	reply, err := c.Runtime.Status(ctx, &cri.StatusRequest{Verbose: true})
	if err != nil {
		return settings, fmt.Errorf("ask containerd for its configuration: %w", err)
	}
	if err := json.Unmarshal([]byte(reply.GetInfo()["config"]), &settings); err != nil {
		return settings, fmt.Errorf("read containerd's configuration: %w", err)
	}
	return settings, nil
}

// Handler looks up a runtime handler; the empty name is the default one.
func (s Settings) Handler(name string) (Handler, bool) {
	if name == "" {
		name = s.Containerd.DefaultHandler
	}
	handler, ok := s.Containerd.Handlers[name]
	return handler, ok
}

// hostKernelRuntimes are OCI runtimes, and wrappers around them, known to run
// containers directly on the node's kernel. The empty name is runc.
var hostKernelRuntimes = []string{"", "runc", "crun", "youki", "nvidia-container-runtime"}

// SharesHostKernel reports whether the handler is known to run pods on this
// kernel. Anything unfamiliar may bring its own, as kata, gVisor and krun do,
// so what this kernel says is no proof for it.
func (h Handler) SharesHostKernel() bool {
	_, binary := path.Split(h.Options.BinaryName)
	return strings.HasPrefix(h.Type, "io.containerd.runc.") && slices.Contains(hostKernelRuntimes, binary)
}

// RunsLinuxGuests reports whether a Windows node's handler runs Linux
// containers in a virtual machine.
func (h Handler) RunsLinuxGuests() bool {
	return strings.Contains(h.Type, "lcow") || strings.Contains(h.Path, "lcow") ||
		strings.HasPrefix(h.Options.SandboxPlatform, "linux")
}
