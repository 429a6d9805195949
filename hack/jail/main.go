//go:build linux

// Command jail runs a program in the private namespaces and cgroups of package jail.
package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/crishim/crishim/test/jail"
)

func main() {
	inside := jail.Resume()
	if len(os.Args) < 2 {
		fail("usage: jail /PATH/OF/PROGRAM [ARGUMENT...]")
	}
	if inside {
		fail(syscall.Exec(os.Args[1], os.Args[1:], os.Environ())) //nolint:gosec // Running the caller's program is the job.
	}
	if err := jail.Check(); err != nil {
		fail(err)
	}
	os.Exit(jail.Run())
}

func fail(why any) {
	fmt.Fprintln(os.Stderr, "jail:", why)
	os.Exit(1)
}
