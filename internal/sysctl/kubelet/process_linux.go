package kubelet

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/crishim/crishim/internal/sysctl"
)

// Defaults reads defaultPodSysctls from the files that the running kubelet was
// started with. It finds none if no process is named kubelet. With an error, the
// result still holds what could be read.
func Defaults() (sysctl.KubeletDefaults, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return sysctl.KubeletDefaults{}, fmt.Errorf("look for the kubelet: %w", err)
	}
	for _, candidate := range all {
		if kubelet, ok := asKubelet(candidate); ok {
			return kubelet.defaults()
		}
	}
	return sysctl.KubeletDefaults{}, nil
}

// asKubelet also reports false for a process that ends while it is looked at.
func asKubelet(p procfs.Proc) (process, bool) {
	if name, err := p.Comm(); err != nil || name != "kubelet" || !ofThisNode(p) {
		return process{}, false
	}
	args, err := p.CmdLine()
	if err != nil || len(args) == 0 {
		return process{}, false
	}
	stat, err := p.Stat()
	if err != nil {
		return process{}, false
	}
	seconds, err := stat.StartTime()
	if err != nil {
		return process{}, false
	}
	workDir, err := p.Cwd()
	// The time of boot is rounded down to a second, so the start may have been that much later.
	started := time.UnixMilli(int64(seconds * 1000)).Add(time.Second)
	return process{args: args[1:], started: started, root: fmt.Sprintf("/proc/%d/root", p.PID), workDir: workDir}, err == nil
}

// ofThisNode tells the node's kubelet from one in a pod or in a nested node, and from a user's program of that name.
func ofThisNode(p procfs.Proc) bool {
	own, _ := os.Readlink("/proc/self/ns/pid")
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", p.PID))
	if err != nil || theirs != own {
		return false
	}
	if status, err := p.NewStatus(); err != nil || status.UIDs[0] != 0 {
		return false
	}
	cgroups, err := p.Cgroups()
	return err == nil && !slices.ContainsFunc(cgroups, func(c procfs.Cgroup) bool { return strings.Contains(c.Path, "kubepods") })
}
