//go:build !linux

package kubelet

import (
	"context"

	"github.com/crishim/crishim/internal/sysctl"
)

// Defaults finds none: only a Linux kubelet takes defaultPodSysctls.
func Defaults() (sysctl.KubeletDefaults, error) { return sysctl.KubeletDefaults{}, nil }

// Admission fails: only a Linux kubelet takes sysctls.
func Admission(context.Context) (allowed []string, version string, err error) {
	return nil, "", errNoKubelet
}
