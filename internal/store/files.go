package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// CorruptFolder holds the records that were set aside, under the state directory.
	CorruptFolder = "corrupt"
	// maxSetAside keeps a failing disk from filling up with its own debris.
	maxSetAside = 100
)

// LocalDisk is the Disk of this process.
type LocalDisk struct{}

// Remove takes a missing file for done. A record's draft goes with it.
func (LocalDisk) Remove(path string) error {
	if filepath.Ext(path) == recordSuffix {
		return errors.Join(remove(path), remove(path+draftSuffix))
	}
	return remove(path)
}

func remove(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return os.Remove(path)
}

// Write goes through a draft, so that readers never see part of a file. It
// makes the folder each time, because it may have been deleted meanwhile.
func (LocalDisk) Write(path string, content []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// The name is fixed, so that the draft of a worker that was killed goes at the retry.
	// The file is new, since that worker's last write may still be under way.
	if err := remove(path + draftSuffix); err != nil {
		return err
	}
	draft, err := os.OpenFile(path+draftSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
		return err
	}
	// The rename already survives a crash of the process. Windows and some file
	// systems cannot flush a directory, which only a power cut would show.
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}

func setAside(root, path string) error {
	dir := filepath.Join(root, CorruptFolder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Names start with the time, so the oldest sort first.
	kept, _ := os.ReadDir(dir)
	for _, oldest := range kept[:max(len(kept)-maxSetAside+1, 0)] {
		_ = os.RemoveAll(filepath.Join(dir, oldest.Name()))
	}
	name := fmt.Sprintf("%d-%s-%s", time.Now().UnixNano(), filepath.Base(filepath.Dir(path)), filepath.Base(path))
	return os.Rename(path, filepath.Join(dir, name))
}
