// Package child starts this program again, for a job of its own.
package child

import (
	"os"
	"os/exec"
)

// Command runs this very binary, even if an upgrade has replaced its file. The
// child inherits no open file that the caller does not give it, and no signal
// from the terminal.
func Command(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: self(), Args: append([]string{os.Args[0]}, args...), SysProcAttr: ownGroup()}
}
