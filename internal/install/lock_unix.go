//go:build unix

package install

func installLock() (string, error) { return "/run/crishim-install.lock", nil }
