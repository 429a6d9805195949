package install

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

// content is what a path holds. The zero value is nothing.
type content struct {
	exists bool
	data   []byte
	link   string
	mode   fs.FileMode
}

func fileOf(data []byte, mode fs.FileMode) content {
	return content{exists: true, data: data, mode: mode}
}

func (c content) equal(other content) bool {
	return c.exists == other.exists && c.link == other.link && bytes.Equal(c.data, other.data)
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// tree reads and writes a node's files and service settings by the names that
// the node itself uses. No link leads out of its root.
type tree struct {
	root     string
	windows  bool
	settings Settings
}

func (n Node) tree() tree {
	t := tree{root: n.Root, windows: n.OS == windows}
	t.settings, _ = n.System.(Settings)
	return t
}

func settingPath(service, name string) string { return "service:" + service + "/" + name }

func asSetting(name string) (service, setting string, ok bool) {
	name, ok = strings.CutPrefix(name, "service:")
	service, setting, _ = strings.Cut(name, "/")
	return service, setting, ok
}

// locate gives the path on this machine, with a final link followed or not.
func (t tree) locate(name string, follow bool) (string, error) {
	if t.root == "" {
		if target, err := filepath.EvalSymlinks(name); follow && err == nil {
			return target, nil
		}
		return filepath.FromSlash(name), nil
	}
	if t.windows && hasDrive(name) {
		name = name[len("C:"):]
	}
	if follow {
		return securejoin.SecureJoin(t.root, name)
	}
	dir, err := securejoin.SecureJoin(t.root, path.Dir(name))
	return filepath.Join(dir, path.Base(name)), err
}

func hasDrive(name string) bool { return len(name) > 2 && name[1] == ':' }

func (t tree) exists(name string) bool {
	file, err := t.locate(name, false)
	if err == nil {
		_, err = os.Lstat(file)
	}
	return err == nil
}

// read follows links and bounds the size for the kubelet's files, and does
// neither for crishim's own.
func (t tree) read(name string, as kind) (content, error) {
	if service, setting, ok := asSetting(name); ok {
		if t.settings == nil {
			return content{}, nil
		}
		value, err := t.settings.Setting(service, setting)
		return content{exists: value != nil, data: value}, err
	}
	file, err := t.locate(name, !as.isOurs())
	if err != nil {
		return content{}, err
	}
	info, err := os.Lstat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return content{}, nil
	case err != nil:
		return content{}, err
	case info.Mode().Type() == fs.ModeSymlink && as.isOurs():
		link, err := os.Readlink(file)
		return content{exists: true, link: link}, err
	case info.Mode()&(fs.ModeSymlink|fs.ModeCharDevice) != 0 && !as.isOurs():
		// A dangling link, or a unit masked with /dev/null.
		return content{}, nil
	case !info.Mode().IsRegular():
		return content{}, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > maxTextBytes && !as.isOurs():
		return content{}, fmt.Errorf("%s is larger than %d MiB", name, maxTextBytes>>20)
	}
	data, err := os.ReadFile(file)
	return fileOf(data, info.Mode().Perm()), err
}

func (t tree) list(dir string) ([]fs.DirEntry, error) {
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

// write makes a path hold wanted. After a crash it holds that or what it held before.
func (t tree) write(name string, as kind, wanted content) error {
	if service, setting, ok := asSetting(name); ok {
		if t.settings == nil {
			return fmt.Errorf("%s needs the Windows service manager", name)
		}
		if !wanted.exists {
			return t.settings.SetSetting(service, setting, nil)
		}
		return t.settings.SetSetting(service, setting, append([]byte{}, wanted.data...))
	}
	file, err := t.locate(name, !as.isOurs())
	if err != nil {
		return err
	}
	// A fixed name, so that the next write clears what a crash left.
	draft := filepath.Join(filepath.Dir(file), "."+filepath.Base(file)+".crishim-draft")
	_ = os.Remove(draft)
	if !wanted.exists {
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
	if errors.Is(err, syscall.EBUSY) && !as.isOurs() {
		// A bind-mounted file can only be written in place.
		return os.WriteFile(file, wanted.data, wanted.mode)
	}
	if dir, openErr := os.Open(filepath.Dir(file)); openErr == nil {
		_ = dir.Sync() // Windows cannot flush a directory.
		_ = dir.Close()
	}
	return err
}

func writeDraft(draft, file string, wanted content) error {
	if wanted.link != "" {
		return os.Symlink(wanted.link, draft)
	}
	out, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(wanted.data)
	return errors.Join(err, copyAccess(file, draft), os.Chmod(draft, wanted.mode), out.Sync(), out.Close())
}

// missingDirs lists the directories that a write to name would make.
func (t tree) missingDirs(name string) []string {
	if _, _, ok := asSetting(name); ok {
		return nil
	}
	var missing []string
	for dir := path.Dir(name); strings.Contains(dir, "/") && dir != "/" && !t.exists(dir); dir = path.Dir(dir) {
		missing = append(missing, dir)
	}
	return missing
}

func (t tree) removeIfEmpty(dir string) {
	if located, err := t.locate(dir, false); err == nil {
		_ = syscall.Rmdir(located)
	}
}
