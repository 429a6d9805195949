//go:build !linux

package kubelet

import "github.com/crishim/crishim/internal/sysctl"

// Defaults finds none: only a Linux kubelet takes defaultPodSysctls.
func Defaults() (sysctl.KubeletDefaults, error) { return sysctl.KubeletDefaults{}, nil }
