package worker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteLog gives a container that never ran the one line of its log. A log that
// has content is left alone.
func WriteLog(path string, line []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	// The root keeps a link that was planted there from leading elsewhere.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	log, err := root.OpenFile(filepath.Base(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	info, err := log.Stat()
	if err == nil && info.Size() == 0 {
		_, err = log.Write(line)
	}
	return errors.Join(err, log.Close())
}

func linkLog(path, dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err == nil {
		defer func() { _ = root.Close() }()
		err = root.Symlink(path, name)
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
