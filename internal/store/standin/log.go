package standin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// writeLog puts the message where kubectl logs looks, in CRI's log format.
func (c Container) writeLog() error {
	dir := filepath.Dir(c.LogPath)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	// The root keeps a link that was planted there from leading elsewhere.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	file, err := root.OpenFile(filepath.Base(c.LogPath), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s stderr F %s\n", time.Unix(0, c.CreatedAt).UTC().Format(time.RFC3339Nano), c.Diagnosis)
	return errors.Join(err, file.Close())
}
