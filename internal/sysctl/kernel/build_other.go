//go:build !windows

package kernel

// WindowsBuild is zero on a machine that does not run Windows.
func WindowsBuild() int { return 0 }
