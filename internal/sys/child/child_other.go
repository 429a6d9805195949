//go:build !linux

package child

import "os"

// A path that cannot be found fails at the start of the command, with its own error.
func self() string {
	path, _ := os.Executable()
	return path
}

// SetName does nothing here, where a process has its file's name.
func SetName(string) {}
