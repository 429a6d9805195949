//go:build unix

package doctor

import (
	"io/fs"
	"syscall"
)

func sameOwners(a, b fs.FileInfo) (user, group bool) {
	first, okFirst := a.Sys().(*syscall.Stat_t)
	second, okSecond := b.Sys().(*syscall.Stat_t)
	if !okFirst || !okSecond {
		return false, false
	}
	return first.Uid == second.Uid, first.Gid == second.Gid
}
