package check

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/cli/manifest"
)

// Load reads files, the manifests anywhere under directories, and standard input
// for "-". One that cannot be read does not keep the others from being read.
func Load(args []string, stdin io.Reader) (files []*manifest.File, problems []error) {
	keep := func(file *manifest.File, err error) {
		if err != nil {
			problems = append(problems, err)
		} else {
			files = append(files, file)
		}
	}
	for _, arg := range args {
		if arg == "-" {
			keep(manifest.Read("<stdin>", stdin))
			continue
		}
		paths, err := pathsUnder(arg)
		if err != nil {
			problems = append(problems, err)
		}
		for _, path := range paths {
			keep(readFile(path))
		}
	}
	return files, problems
}

func pathsUnder(root string) ([]string, error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, nil //nolint:nilerr // Opening it reports the error.
	}
	var paths []string
	var failures []error
	// The separator makes the walk follow a root that is a link.
	root += string(filepath.Separator)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			failures = append(failures, err)
		case path != root && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return filepath.SkipDir
			}
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			// A FIFO would block for ever. A dangling link is reported when it is opened.
			if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
				paths = append(paths, path)
			}
		}
		return nil
	})
	if len(paths) == 0 && len(failures) == 0 {
		failures = append(failures, fmt.Errorf("%s holds no .yaml, .yml or .json file", filepath.Clean(root)))
	}
	return paths, errors.Join(append(failures, err)...)
}

func readFile(path string) (*manifest.File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return manifest.Read(path, in)
}
