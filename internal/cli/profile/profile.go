// Package profile writes down what crishim check must know of a node, to judge
// for it on another machine.
package profile

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"

	"github.com/crishim/crishim/internal/sys/text"
	"github.com/crishim/crishim/internal/sysctl"
)

const (
	format = 1
	// MaxBytes bounds a profile's file, which has about 100 KiB.
	MaxBytes = 2 << 20
)

// Profile describes one node.
type Profile struct {
	Format   int    `json:"format"`
	OS       string `json:"os"`
	PageSize int    `json:"pageSize"`
	// Kubelet is nil if none was found.
	Kubelet *Kubelet       `json:"kubelet,omitempty"`
	Kernel  sysctl.Profile `json:"kernel"`
}

// Take describes this machine, apart from its kubelet.
func Take(ctx context.Context) (Profile, error) {
	kernel, err := sysctl.TakeProfile(ctx)
	if err != nil {
		return Profile{}, fmt.Errorf("list the kernel's keys (run this as root on a Linux node): %w", err)
	}
	return Profile{Format: format, OS: runtime.GOOS, PageSize: os.Getpagesize(), Kernel: kernel}, nil
}

// Read loads what crishim profile wrote.
func Read(path string) (*Profile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := text.Read(file, MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("the profile %s: %w", path, err)
	}
	var p Profile
	if err := json.Unmarshal([]byte(content), &p); err != nil {
		return nil, fmt.Errorf("%s is not what crishim profile writes: %w", path, err)
	}
	switch {
	case p.Format > format:
		return nil, fmt.Errorf("the profile %s has format %d, which needs a newer crishim", path, p.Format)
	case p.Format != format || p.OS != "linux" || p.PageSize <= 0 || p.Kernel.Release == "" || len(p.Kernel.Node) == 0 || len(p.Kernel.Pod) == 0:
		return nil, fmt.Errorf("%s is not what crishim profile writes: it lacks format, os, pageSize or the kernel's release and keys", path)
	}
	for _, keys := range []map[string]sysctl.Access{p.Kernel.Node, p.Kernel.Pod} {
		for key, access := range keys {
			if access != sysctl.ReadOnly && access != sysctl.Writable && access != sysctl.Numbers {
				return nil, fmt.Errorf("%s is not what crishim profile writes: the key %.80q is marked %.40q", path, key, access)
			}
		}
	}
	return &p, nil
}
