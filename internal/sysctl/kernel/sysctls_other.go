//go:build !linux

package kernel

import (
	"context"
	"errors"
	"fmt"
	"runtime"
)

var errNotLinux = fmt.Errorf("%s has no sysctls of Linux: %w", runtime.GOOS, errors.ErrUnsupported)

// Own fails: this is not Linux.
func Own() (Reader, error) { return nil, errNotLinux }

// InScratch fails: this is not Linux.
func InScratch(context.Context, Namespaces, func(Writer)) error { return errNotLinux }

// InNetwork fails: this is not Linux.
func InNetwork(string, func(Writer)) error { return errNotLinux }

// Release is empty: this is not Linux.
func Release() string { return "" }

// InUserNamespace is false: this is not Linux.
func InUserNamespace() bool { return false }

// RunInUserNamespace fails: this is not Linux.
func RunInUserNamespace(context.Context, []string, []byte) ([]byte, error) { return nil, errNotLinux }
