// Package filetx plans changes to a node's files, shows them, and writes each whole or not at all.
package filetx

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// maxTextBytes bounds each of the kubelet's files.
const maxTextBytes = 1 << 20

// Content is what a path holds. The zero value is nothing.
type Content struct {
	Exists bool
	Data   []byte
	Link   string
	Mode   fs.FileMode
}

// FileOf is a regular file's content.
func FileOf(data []byte, mode fs.FileMode) Content {
	return Content{Exists: true, Data: data, Mode: mode}
}

// Equal leaves the mode out.
func (c Content) Equal(other Content) bool {
	return c.Exists == other.Exists && c.Link == other.Link && bytes.Equal(c.Data, other.Data)
}

// Digest is the SHA-256, in hex.
func Digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Tree reads and writes a node's files and service settings by the names that
// the node itself uses. No link leads out of its root.
type Tree struct {
	Root     string
	Windows  bool
	Settings Settings
}

// SettingPath names a Windows service's setting as if it were a file.
func SettingPath(service, name string) string { return "service:" + service + "/" + name }

func asSetting(name string) (service, setting string, ok bool) {
	name, ok = strings.CutPrefix(name, "service:")
	service, setting, _ = strings.Cut(name, "/")
	return service, setting, ok
}

// locate gives the path on this machine, with a final link followed or not.
func (t Tree) locate(name string, follow bool) (string, error) {
	if t.Root == "" {
		if target, err := filepath.EvalSymlinks(name); follow && err == nil {
			return target, nil
		}
		return filepath.FromSlash(name), nil
	}
	if t.Windows && HasDrive(name) {
		name = name[len("C:"):]
	}
	if follow {
		return securejoin.SecureJoin(t.Root, name)
	}
	dir, err := securejoin.SecureJoin(t.Root, path.Dir(name))
	return filepath.Join(dir, path.Base(name)), err
}

// HasDrive tells a Windows path that starts with a drive letter.
func HasDrive(name string) bool { return len(name) > 2 && name[1] == ':' }

// Exists does not follow a final link.
func (t Tree) Exists(name string) bool {
	file, err := t.locate(name, false)
	if err == nil {
		_, err = os.Lstat(file)
	}
	return err == nil
}

// Read follows links and bounds the size for the kubelet's files, and does
// neither for crishim's own.
func (t Tree) Read(name string, as Kind) (Content, error) {
	if service, setting, ok := asSetting(name); ok {
		if t.Settings == nil {
			return Content{}, nil
		}
		value, err := t.Settings.Setting(service, setting)
		return Content{Exists: value != nil, Data: value}, err
	}
	file, err := t.locate(name, !as.IsOurs())
	if err != nil {
		return Content{}, err
	}
	info, err := os.Lstat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Content{}, nil
	case err != nil:
		return Content{}, err
	case info.Mode().Type() == fs.ModeSymlink && as.IsOurs():
		link, err := os.Readlink(file)
		return Content{Exists: true, Link: link}, err
	case info.Mode()&(fs.ModeSymlink|fs.ModeCharDevice) != 0 && !as.IsOurs():
		// A dangling link, or a unit masked with /dev/null.
		return Content{}, nil
	case !info.Mode().IsRegular():
		return Content{}, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > maxTextBytes && !as.IsOurs():
		return Content{}, fmt.Errorf("%s is larger than %d MiB", name, maxTextBytes>>20)
	}
	data, err := os.ReadFile(file)
	return FileOf(data, info.Mode().Perm()), err
}

// List takes a missing directory for an empty one.
func (t Tree) List(dir string) ([]fs.DirEntry, error) {
	located, err := t.locate(dir, true)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(located)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// Write makes a path hold wanted. After a crash it holds that or what it held before.
func (t Tree) Write(name string, as Kind, wanted Content) error {
	if service, setting, ok := asSetting(name); ok {
		if t.Settings == nil {
			return fmt.Errorf("%s needs the Windows service manager", name)
		}
		if !wanted.Exists {
			return t.Settings.SetSetting(service, setting, nil)
		}
		return t.Settings.SetSetting(service, setting, append([]byte{}, wanted.Data...))
	}
	file, err := t.locate(name, !as.IsOurs())
	if err != nil {
		return err
	}
	// A fixed name, so that the next write clears what a crash left.
	draft := filepath.Join(filepath.Dir(file), "."+filepath.Base(file)+".crishim-draft")
	_ = os.Remove(draft)
	if !wanted.Exists {
		if err := removeFile(file); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if err = writeDraft(draft, file, wanted); err == nil {
		err = replaceFile(draft, file)
	}
	_ = os.Remove(draft)
	if errors.Is(err, syscall.EBUSY) && !as.IsOurs() {
		// A bind-mounted file can only be written in place.
		return os.WriteFile(file, wanted.Data, wanted.Mode)
	}
	if dir, openErr := os.Open(filepath.Dir(file)); openErr == nil {
		_ = dir.Sync() // Windows cannot flush a directory.
		_ = dir.Close()
	}
	return err
}

func writeDraft(draft, file string, wanted Content) error {
	if wanted.Link != "" {
		return os.Symlink(wanted.Link, draft)
	}
	out, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(wanted.Data)
	return errors.Join(err, copyAccess(file, draft), os.Chmod(draft, wanted.Mode), out.Sync(), out.Close())
}

// MissingDirs lists the directories that a write to name would make.
func (t Tree) MissingDirs(name string) []string {
	if _, _, ok := asSetting(name); ok {
		return nil
	}
	var missing []string
	for dir := path.Dir(name); strings.Contains(dir, "/") && dir != "/" && !t.Exists(dir); dir = path.Dir(dir) {
		missing = append(missing, dir)
	}
	return missing
}

// RemoveIfEmpty leaves a directory that holds anything.
func (t Tree) RemoveIfEmpty(dir string) {
	if located, err := t.locate(dir, false); err == nil {
		_ = syscall.Rmdir(located)
	}
}

// Settings is a service manager that keeps its definitions outside files, as
// Windows' does. They are planned, shown, saved and restored as files are.
type Settings interface {
	// Setting returns nil if the service does not exist.
	Setting(service, name string) ([]byte, error)
	// SetSetting creates or, for nil, deletes a service along with its command.
	SetSetting(service, name string, value []byte) error
}
