package containerd

import (
	"encoding/json"
	"testing"
)

func TestWhichSandboxesShareTheHostsKernel(t *testing.T) {
	var settings Settings
	if err := json.Unmarshal([]byte(`{"containerd": {"defaultRuntimeName": "runc", "runtimes": {
		"runc":      {"runtimeType": "io.containerd.runc.v2", "sandboxer": "podsandbox"},
		"crun":      {"runtimeType": "io.containerd.runc.v2", "options": {"BinaryName": "/usr/bin/crun"}},
		"moved":     {"runtimeType": "io.containerd.runc.v2", "runtimePath": "/opt/bin/containerd-shim-runc-v2"},
		"krun":      {"runtimeType": "io.containerd.runc.v2", "options": {"BinaryName": "krun"}},
		"by-path":   {"runtimeType": "io.containerd.runc.v2", "runtimePath": "/opt/kata/bin/containerd-shim-kata-v2"},
		"vmm":       {"runtimeType": "io.containerd.runc.v2", "sandboxer": "vmm"},
		"old-vmm":   {"runtimeType": "io.containerd.runc.v2", "sandboxMode": "shim"},
		"untrusted": {"runtimeType": "io.containerd.runsc.v1"}}}}`), &settings); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		requested, untrusted string
		found, shares        bool
	}{
		{"", "", true, true},
		{"", "false", true, true},
		{"", "True", true, true},
		{"crun", "", true, true},
		{"moved", "", true, true},
		{"krun", "", true, false},
		{"by-path", "", true, false},
		{"vmm", "", true, false},
		{"old-vmm", "", true, false},
		{"missing", "", false, false},
		{"", "true", true, false},
		{"untrusted", "true", true, false},
		{"runc", "true", false, false},
	} {
		handler, found := settings.SandboxHandler(c.requested, map[string]string{untrustedAnnotation: c.untrusted})
		if found != c.found || handler.SharesHostKernel() != c.shares {
			t.Errorf("%+v: got %+v, %t", c, handler, found)
		}
	}
}
