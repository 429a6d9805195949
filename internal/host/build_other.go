//go:build !windows

package host

// WindowsBuild is zero on a machine that does not run Windows.
func WindowsBuild() int { return 0 }
