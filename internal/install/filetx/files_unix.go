//go:build unix

package filetx

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func replaceFile(draft, file string) error { return os.Rename(draft, file) }

func removeFile(file string) error { return os.Remove(file) }

// copyAccess gives a draft the owner, SELinux label and ACL of the file that it replaces.
func copyAccess(file, draft string) error {
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // A new file has nothing to inherit.
	}
	for _, attribute := range []string{"security.selinux", "system.posix_acl_access"} {
		value := make([]byte, 4<<10)
		if size, err := unix.Getxattr(file, attribute, value); err == nil {
			_ = unix.Setxattr(draft, attribute, value[:size], 0)
		}
	}
	owner := info.Sys().(*syscall.Stat_t)
	return os.Chown(draft, int(owner.Uid), int(owner.Gid))
}
