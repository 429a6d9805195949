package profile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/sysctl"
	"github.com/crishim/crishim/internal/sysctl/kubelet"
)

// Kubelet is what decides whether a node admits a pod's sysctls.
type Kubelet struct {
	// Version is empty if it is not known.
	Version              string   `json:"version,omitempty"`
	AllowedUnsafeSysctls []string `json:"allowedUnsafeSysctls"`
}

// Allows reports whether allowedUnsafeSysctls covers a key.
func (k *Kubelet) Allows(key string) bool {
	key = sysctl.Normalize(key)
	return slices.ContainsFunc(k.AllowedUnsafeSysctls, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(sysctl.Normalize(pattern), "*")
		return key == prefix || (wild && strings.HasPrefix(key, prefix))
	})
}

// AtLeast compares the kubelet's version with one such as 1.32.
func (k *Kubelet) AtLeast(version string) (atLeast, known bool) {
	var own, wanted int
	_, ownErr := fmt.Sscanf(k.Version, "v1.%d", &own)
	_, wantedErr := fmt.Sscanf(version, "1.%d", &wanted)
	known = ownErr == nil && wantedErr == nil
	return known && own >= wanted, known
}

// RunningKubelet reads the command line and the files of this machine's kubelet.
func RunningKubelet(ctx context.Context) (*Kubelet, error) {
	allowed, version, err := kubelet.Admission(ctx)
	if err != nil {
		return nil, err
	}
	return &Kubelet{Version: version, AllowedUnsafeSysctls: allowed}, nil
}
