//go:build linux

package jail

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// Hostname is the jail's host name.
	Hostname = "node"
	// Address is the jail's address on its only network, which leads nowhere.
	Address = "10.200.0.1"
)

// KubeletSysctls are the machine-wide settings that a kubelet writes when it starts. The jail has copies.
var KubeletSysctls = []string{
	"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
	"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
}

// privateDirs start empty, whatever the host keeps in them.
var privateDirs = []string{
	"/var/log", "/var/lib/cni", "/var/lib/containerd", "/var/lib/crishim", "/var/lib/docker", "/var/lib/kubelet",
	"/etc/cni", "/etc/containerd", "/etc/crishim", "/etc/docker", "/etc/kubernetes",
}

func furnish() error {
	// Programs started in the jail are not part of the chain of roles.
	if err := errors.Join(os.Unsetenv(roleVariable), inheritedPipe().Close()); err != nil {
		return err
	}
	for _, step := range []func() error{detachMounts, remountCgroups, hideHostFiles, copySysctls, shareMounts, makeNetwork} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// detachMounts comes first: until then a mount here could propagate to the host.
func detachMounts() error {
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	if err := mount("tmpfs", "/run", "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	// A user namespace may mount procfs only while an unmasked one exists.
	return mount("proc", "/run/proc", "proc", 0, "")
}

func shareMounts() error { return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") }

func hideHostFiles() error {
	for _, dir := range []string{"/etc", "/var/lib"} {
		if err := Overlay(dir); err != nil {
			return err
		}
	}
	for _, dir := range privateDirs {
		own := filepath.Join(Dir(), "root", dir)
		if err := os.MkdirAll(own, 0o755); err != nil {
			return err
		}
		if err := mount(own, dir, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	for path, text := range map[string]string{
		"/etc/resolv.conf": "nameserver 127.0.0.1\n",
		"/etc/hosts":       "127.0.0.1 localhost\n" + Address + " " + Hostname + "\n",
		"/etc/crictl.yaml": "runtime-endpoint: unix:///run/containerd/containerd.sock\n",
	} {
		// The host's may be a link into /run.
		if err := errors.Join(os.RemoveAll(path), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return os.MkdirAll(LogDir(), 0o755)
}

// Overlay keeps later changes to a directory of the host inside the jail.
func Overlay(dir string) error {
	upper, work := filepath.Join("/run/overlay", dir, "upper"), filepath.Join("/run/overlay", dir, "work")
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	return mount("overlay", dir, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work))
}

func copySysctls() error {
	for _, key := range KubeletSysctls {
		actual, copied := "/proc/sys/"+key, "/run/sysctl."+strings.ReplaceAll(key, "/", ".")
		if err := copyFile(actual, copied); err != nil {
			return err
		}
		if err := mount(copied, actual, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	return nil
}

func makeNetwork() error {
	if err := unix.Sethostname([]byte(Hostname)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader("link set lo up\nlink add node0 type bridge\naddr add " + Address + "/24 dev node0\nlink set node0 up\n")
	if output, err := ip.CombinedOutput(); err != nil {
		return fmt.Errorf("set up the network with ip (from iproute2): %w: %s", err, output)
	}
	return nil
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if !exists(target) {
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
	}
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o644)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
