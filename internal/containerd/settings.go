package containerd

import (
	"cmp"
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
	// SandboxMode is containerd 1.7's name for Sandboxer.
	SandboxMode string `json:"sandboxMode"`
	Options     struct {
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

const (
	untrustedAnnotation = "io.kubernetes.cri.untrusted-workload"
	untrustedHandler    = "untrusted"
)

// SandboxHandler finds the handler that containerd gives a sandbox, from the one
// that its request names and the sandbox's annotations. It reports false, with a
// zero Handler, where containerd has none to give.
func (s Settings) SandboxHandler(requested string, annotations map[string]string) (Handler, bool) {
	if annotations[untrustedAnnotation] != "true" {
		return s.Handler(requested)
	}
	if requested != "" && requested != untrustedHandler {
		return Handler{}, false // containerd refuses the pair.
	}
	return s.Handler(untrustedHandler)
}

// hostKernelRuntimes are OCI runtimes, and wrappers around them, known to run
// containers directly on the node's kernel. The empty name is runc.
var hostKernelRuntimes = []string{"", "runc", "crun", "youki", "nvidia-container-runtime"}

// SharesHostKernel reports whether the handler is known to run pods on this
// kernel. Anything unfamiliar may bring its own, as kata, gVisor and krun do,
// so what this kernel says is no proof for it.
func (h Handler) SharesHostKernel() bool {
	_, binary := path.Split(h.Options.BinaryName)
	// A path replaces the shim that the type names, and another sandboxer may start a virtual machine.
	runcShim := strings.HasPrefix(h.Type, "io.containerd.runc.") &&
		(h.Path == "" || strings.HasPrefix(path.Base(h.Path), "containerd-shim-runc-v"))
	sandboxer := cmp.Or(h.Sandboxer, h.SandboxMode)
	return runcShim && (sandboxer == "" || sandboxer == "podsandbox") && slices.Contains(hostKernelRuntimes, binary)
}

// RunsLinuxGuests reports whether a Windows node's handler runs Linux
// containers in a virtual machine.
func (h Handler) RunsLinuxGuests() bool {
	return strings.Contains(h.Type, "lcow") || strings.Contains(h.Path, "lcow") ||
		strings.HasPrefix(h.Options.SandboxPlatform, "linux")
}
