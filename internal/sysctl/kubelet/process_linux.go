package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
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
	kubelet, err := find()
	if errors.Is(err, errNoKubelet) {
		return sysctl.KubeletDefaults{}, nil
	} else if err != nil {
		return sysctl.KubeletDefaults{}, err
	}
	return kubelet.defaults()
}

// Admission tells which unsafe sysctls the running kubelet allows, and its version if that can be learnt.
func Admission(ctx context.Context) (allowed []string, version string, err error) {
	kubelet, err := find()
	if err != nil {
		return nil, "", err
	}
	r, err := kubelet.read()
	return r.allowed, kubelet.version(ctx), err
}

// version runs the kubelet's program, but never one that comes from a container's mounts.
func (p process) version(ctx context.Context) string {
	if !shares(p.dir, "mnt") {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	text, _ := exec.CommandContext(ctx, p.dir+"/exe", "--version").Output() // Callers do without it.
	return strings.TrimSpace(strings.TrimPrefix(string(text), "Kubernetes "))
}

func find() (process, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return process{}, fmt.Errorf("look for the kubelet: %w", err)
	}
	for _, candidate := range all {
		if kubelet, ok := asKubelet(candidate); ok {
			return kubelet, nil
		}
	}
	return process{}, errNoKubelet
}

func dirOf(p procfs.Proc) string { return fmt.Sprintf("/proc/%d", p.PID) }

// shares reports whether a process is in our own namespace of a kind.
func shares(dir, kind string) bool {
	own, _ := os.Readlink("/proc/self/ns/" + kind)
	theirs, err := os.Readlink(dir + "/ns/" + kind)
	return err == nil && theirs == own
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
	return process{args: args[1:], started: started, root: dirOf(p) + "/root", workDir: workDir, dir: dirOf(p)}, err == nil
}

// ofThisNode tells the node's kubelet from one in a pod or in a nested node, and from a user's program of that name.
func ofThisNode(p procfs.Proc) bool {
	if !shares(dirOf(p), "pid") {
		return false
	}
	if status, err := p.NewStatus(); err != nil || status.UIDs[0] != 0 {
		return false
	}
	cgroups, err := p.Cgroups()
	return err == nil && !slices.ContainsFunc(cgroups, func(c procfs.Cgroup) bool { return strings.Contains(c.Path, "kubepods") })
}
