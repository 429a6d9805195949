package store

import (
	"cmp"
	"os"
)

// DefaultDir is the state directory on a node of the given OS.
func DefaultDir(nodeOS string) string {
	if nodeOS == "windows" {
		return cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`) + `\crishim`
	}
	return "/var/lib/crishim"
}
