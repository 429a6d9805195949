package install

import (
	"path/filepath"

	"github.com/crishim/crishim/internal/store"
)

// installLock also closes the state directory, before the service reads anything from it.
func installLock() (string, error) {
	dir := store.DefaultDir(windows)
	return filepath.Join(dir, "install.lock"), store.Protect(dir)
}
