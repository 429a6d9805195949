//go:build unix

package store

// Protect has nothing to do here: only root can write under /var/lib.
func Protect(string) error { return nil }
