// Command crishim sits between the kubelet and containerd and explains why
// pods fail to start.
package main

import (
	"errors"
	"fmt"
	"os"
)

// Exit codes of every command.
const (
	exitFailure = 1
	exitUsage   = 2
)

// exitError ends the program with a code. Without a cause it prints nothing,
// because the command has already said what there is to say.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.cause.Error()
}

func (e exitError) Unwrap() error { return e.cause }

// badInput marks an error as the caller's: wrong usage or an unreadable input.
func badInput(cause error) error { return exitError{code: exitUsage, cause: cause} }

// errFindings ends a command whose output reports problems.
var errFindings = exitError{code: exitFailure}

func main() {
	os.Exit(run(newRootCommand(), os.Args[1:]))
}

func exitCodeOf(err error, commandRan bool) (code int, silent bool) {
	var exit exitError
	switch {
	case errors.As(err, &exit):
		return exit.code, exit.cause == nil
	case commandRan:
		return exitFailure, false
	default:
		return exitUsage, false
	}
}
