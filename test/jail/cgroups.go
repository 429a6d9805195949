//go:build linux

package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// kubeletControllers are the cgroup v2 controllers without which the kubelet does not start.
var kubeletControllers = []string{"cpu", "cpuset", "memory", "pids"}

// CgroupV2 reports whether this machine has the unified hierarchy alone.
func CgroupV2() bool { return exists(cgroupRoot + "/cgroup.controllers") }

// membership is a line of /proc/self/cgroup.
type membership struct {
	controllers string // "cpu,cpuacct", "name=systemd", or empty for cgroup v2
	path        string
}

func (m membership) mountPoint() string {
	if m.controllers == "" {
		return cgroupRoot + "/unified"
	}
	return filepath.Join(cgroupRoot, strings.TrimPrefix(m.controllers, "name="))
}

// memberships lists this process's cgroups. Under cgroup v1 it leaves out hierarchies that are not mounted.
func memberships() ([]membership, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var all []membership
	for line := range strings.Lines(string(text)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		m := membership{controllers, path}
		if CgroupV2() && controllers == "" || !CgroupV2() && exists(m.mountPoint()+"/cgroup.procs") {
			all = append(all, m)
		}
	}
	return all, nil
}

// cgroups holds the jail's directory in each hierarchy.
type cgroups []string

// makeCgroups returns what it made even when it fails.
func makeCgroups(name string) (cgroups, error) {
	own, err := memberships()
	if err != nil {
		return nil, err
	}
	var made cgroups
	for _, m := range own {
		parent := filepath.Join(m.mountPoint(), m.path)
		if CgroupV2() {
			if parent, err = delegatingAncestor(cgroupRoot, m.path); err != nil {
				return made, err
			}
		}
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return made, fmt.Errorf("make the node's cgroup: %w", err)
		}
		made = append(made, dir)
		if !slices.Contains(strings.Split(m.controllers, ","), "cpuset") {
			continue
		}
		// A new v1 cpuset takes no process until it has CPUs and memory nodes.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			if err := copyFile(filepath.Join(parent, file), filepath.Join(dir, file)); err != nil {
				return made, err
			}
		}
	}
	return made, nil
}

// delegatingAncestor finds the nearest cgroup that gives its children the kubelet's controllers.
// Under v2 a cgroup that holds processes cannot, so it is seldom the caller's own.
func delegatingAncestor(root, path string) (string, error) {
	for {
		dir := filepath.Join(root, path)
		text, err := os.ReadFile(dir + "/cgroup.subtree_control")
		if err != nil {
			return "", err
		}
		enabled := strings.Fields(string(text))
		missing := slices.DeleteFunc(slices.Clone(kubeletControllers), func(c string) bool { return slices.Contains(enabled, c) })
		switch {
		case len(missing) == 0:
			return dir, nil
		case path == "/":
			return dir, enableControllers(dir, missing)
		}
		path = filepath.Dir(path)
	}
}

func enableControllers(dir string, controllers []string) error {
	if err := os.WriteFile(dir+"/cgroup.subtree_control", []byte("+"+strings.Join(controllers, " +")), 0o644); err != nil {
		return fmt.Errorf("enable the cgroup controllers %v: %w", controllers, err)
	}
	return nil
}

func (c cgroups) add(pid int) error {
	for _, dir := range c {
		if err := os.WriteFile(dir+"/cgroup.procs", []byte(strconv.Itoa(pid)), 0o644); err != nil {
			return fmt.Errorf("join the node's cgroup: %w", err)
		}
	}
	return nil
}

// remove retries, because a cgroup stays busy for a moment after its last process has died.
func (c cgroups) remove() error {
	var failures []error
	deadline := time.Now().Add(30 * time.Second)
	for _, dir := range c {
		err := removeTree(dir)
		for ; err != nil && time.Now().Before(deadline); err = removeTree(dir) {
			time.Sleep(50 * time.Millisecond)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeTree(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}

// remountCgroups makes the jail's own cgroups the roots of the trees that it sees.
func remountCgroups() error {
	unified := CgroupV2()
	own, err := memberships()
	if err != nil {
		return err
	}
	if err := remountSysfs(); err != nil {
		return err
	}
	if unified {
		return mountUnified()
	}
	if err := mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	for _, m := range own {
		if err := mountHierarchy(m); err != nil {
			return err
		}
	}
	return nil
}

// remountSysfs shows the jail's network interfaces under /sys, and drops the host's cgroup mounts.
func remountSysfs() error {
	if err := unix.Unmount("/sys", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount /sys: %w", err)
	}
	return mount("sysfs", "/sys", "sysfs", 0, "")
}

func mountHierarchy(m membership) error {
	switch {
	case m.controllers == "":
		return mount("cgroup2", m.mountPoint(), "cgroup2", 0, "")
	case strings.HasPrefix(m.controllers, "name="):
		return mount("cgroup", m.mountPoint(), "cgroup", 0, "none,"+m.controllers)
	case strings.Contains(m.controllers, ","):
		for controller := range strings.SplitSeq(m.controllers, ",") {
			if err := os.Symlink(m.controllers, filepath.Join(cgroupRoot, controller)); err != nil {
				return err
			}
		}
	}
	return mount("cgroup", m.mountPoint(), "cgroup", 0, m.controllers)
}

// mountUnified also moves the jail's processes to a leaf, so that its root may pass controllers on.
func mountUnified() error {
	if err := mount("cgroup2", cgroupRoot, "cgroup2", 0, ""); err != nil {
		return err
	}
	leaf := cgroups{cgroupRoot + "/init"}
	if err := os.Mkdir(leaf[0], 0o755); err != nil {
		return err
	}
	if err := errors.Join(leaf.add(1), leaf.add(os.Getpid())); err != nil {
		return err
	}
	available, err := os.ReadFile(cgroupRoot + "/cgroup.controllers")
	if err != nil {
		return err
	}
	return enableControllers(cgroupRoot, strings.Fields(string(available)))
}
