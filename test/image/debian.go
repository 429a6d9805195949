package image

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// Debian is a directory in which hack/unpack-programs has unpacked Debian's packages.
type Debian string

// FindDebian looks beside the tools on PATH.
func FindDebian() (Debian, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if _, err := os.Stat(dir + "/programs-root"); err == nil {
			return Debian(dir + "/programs-root"), nil
		}
	}
	return "", errors.New("no programs-root on PATH: run hack/install-tools programs")
}

// libraryDir is where the images have their libraries.
var libraryDir = "/usr/lib/" + map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-linux-gnu"

// Read follows links inside the unpacked packages.
func (d Debian) Read(name string) ([]byte, error) {
	onDisk, err := securejoin.SecureJoin(string(d), name)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(onDisk)
}

// Copy gives files and whole directories, with the loader and the libraries that their programs need.
func (d Debian) Copy(patterns ...string) ([]File, error) {
	c := copier{Debian: d, seen: map[string]bool{}}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(string(d) + pattern)
		if len(matches) == 0 {
			return nil, fmt.Errorf("no package has %s", pattern)
		}
		for _, match := range matches {
			if err := filepath.WalkDir(match, c.visit); err != nil {
				return nil, err
			}
		}
	}
	return c.files, nil
}

type copier struct {
	Debian
	files []File
	seen  map[string]bool
}

func (c *copier) visit(onDisk string, entry fs.DirEntry, err error) error {
	name := strings.TrimPrefix(onDisk, string(c.Debian))
	switch {
	case err != nil:
		return err
	case entry.IsDir():
		c.files = append(c.files, Dir(name, 0o755))
		return nil
	}
	// A link becomes a copy of its target, and one that only an installation would complete is left out.
	if err := c.add(name); err != nil && (entry.Type()&fs.ModeSymlink == 0 || c.seen[name]) {
		return err
	}
	return nil
}

func (c *copier) add(name string) error {
	if c.seen[name] {
		return nil
	}
	content, err := c.Read(name)
	if err != nil {
		return err
	}
	c.seen[name] = true
	c.files = append(c.files, File{Path: name, Type: tar.TypeReg, Mode: 0o755, Data: content})
	program, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		return nil //nolint:nilerr // It is no program.
	}
	libraries, _ := program.ImportedLibraries()
	for _, library := range libraries {
		// What is not there is found through a run path, or is for a part that no case uses.
		if err := c.add(path.Join(libraryDir, library)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Base is a small Debian: its shells, common tools and init programs, and the users root,
// www (33), db (999) and app (1000).
func (d Debian) Base() ([]File, error) {
	var patterns []string
	for name := range strings.FieldsSeq("bash cat chmod chown cp dash dumb-init env find id ln ls mkdir mktemp mv rm sed setpriv sleep tini touch true") {
		patterns = append(patterns, "/usr/bin/"+name)
	}
	programs, err := d.Copy(append(patterns, "/usr/sbin/gosu", "/usr/lib*/ld-linux-*.so.?")...)
	return append([]File{
		Dir("/usr/bin", 0o755), Dir("/usr/sbin", 0o755), Dir("/usr/lib", 0o755), Dir("/usr/lib64", 0o755),
		Symlink("/bin", "usr/bin"), Symlink("/sbin", "usr/sbin"), Symlink("/lib", "usr/lib"), Symlink("/lib64", "usr/lib64"), Symlink("/usr/bin/sh", "dash"),
		Dir("/tmp", 0o1777), Dir("/var/tmp", 0o1777), Dir("/var/log", 0o755), Dir("/run", 0o755), Symlink("/var/run", "/run"),
		Regular("/etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\nwww:x:33:33::/:/bin/sh\ndb:x:999:999::/:/bin/sh\napp:x:1000:1000::/:/bin/sh\n"),
		Regular("/etc/group", 0o644, "root:x:0:\nwww:x:33:\ndb:x:999:\napp:x:1000:\n"),
	}, programs...), err
}
