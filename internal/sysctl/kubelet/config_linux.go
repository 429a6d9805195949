package kubelet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/crishim/crishim/internal/sysctl"
)

const (
	field        = "defaultPodSysctls"
	gate         = "DefaultPodSysctls"
	allowedField = "allowedUnsafeSysctls"
	allowedFlag  = "allowed-unsafe-sysctls"
	// maxFileBytes is about 200 times a full configuration.
	maxFileBytes = 1 << 20
)

// process is a running kubelet.
type process struct {
	args    []string
	started time.Time
	// root is the root directory as it sees it, and workDir its working directory there.
	root, workDir string
	// dir is its directory in /proc.
	dir string
}

func (p process) defaults() (sysctl.KubeletDefaults, error) {
	r, err := p.read()
	// The kubelet started on these files, so one that cannot be read has changed since.
	return sysctl.KubeletDefaults{Settings: r.settings, Outdated: (r.changed || err != nil) && (r.gateOpen || r.named)}, err
}

// read follows the kubelet: flags count over drop-ins, and those over the file.
func (p process) read() (reader, error) {
	flags := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	file, dir, gates := flags.String("config", "", ""), flags.String("config-dir", "", ""), flags.StringSlice("feature-gates", nil, "")
	allowed := flags.StringSlice(allowedFlag, nil, "")
	if err := flags.Parse(p.args); err != nil {
		return reader{}, fmt.Errorf("read the kubelet's command line: %w", err)
	}

	r := reader{process: p, settings: map[string]sysctl.KubeletDefault{}, allowed: []string{}}
	var fileErr, dirErr error
	if *file != "" {
		fileErr = r.readFile(p.absolute(*file))
	}
	if *dir != "" {
		dirErr = r.readDropIns(p.absolute(*dir))
	}
	for _, setting := range *gates {
		if name, value, _ := strings.Cut(setting, "="); strings.TrimSpace(name) == gate {
			r.gateOpen, _ = strconv.ParseBool(strings.TrimSpace(value)) // The kubelet started, so it is valid.
		}
	}
	if flags.Changed(allowedFlag) {
		r.allowed = *allowed
	}
	return r, errors.Join(fileErr, dirErr)
}

func (p process) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(p.workDir, name)
}

// reader merges a kubelet's files in the kubelet's order.
type reader struct {
	process
	settings          map[string]sysctl.KubeletDefault
	allowed           []string
	gateOpen, changed bool
	// named says that a file has the field, whether or not it can be parsed.
	named bool
}

func (r *reader) readDropIns(dir string) error {
	return fs.WalkDir(os.DirFS(r.root+dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("list the kubelet's configuration in %s: %w", dir, err)
		case entry.IsDir():
			// A drop-in that was removed shows only in its directory's time.
			info, err := entry.Info()
			r.changed = r.changed || err != nil || info.ModTime().After(r.started)
		case path.Ext(name) == ".conf":
			return r.readFile(path.Join(dir, name))
		}
		return nil
	})
}

func (r *reader) readFile(name string) error {
	if err := r.merge(name); err != nil {
		return fmt.Errorf("read the kubelet's configuration %s: %w", name, err)
	}
	return nil
}

func (r *reader) merge(name string) error {
	info, err := os.Stat(r.root + name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return errors.New("it is not a regular file of at most 1 MiB")
	}
	r.changed = r.changed || info.ModTime().After(r.started)
	text, err := os.ReadFile(r.root + name)
	if err != nil {
		return err
	}
	r.named = r.named || bytes.Contains(text, []byte(field+":")) || bytes.Contains(text, []byte(`"`+field+`"`))
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil || len(document.Content) == 0 {
		return err
	}
	file := entries(document.Content[0])
	if open := entries(file["featureGates"])[gate]; open != nil {
		if err := open.Decode(&r.gateOpen); err != nil {
			return err
		}
	}
	if allowed := file[allowedField]; allowed != nil {
		r.allowed = []string{}
		if !isNull(allowed) {
			if err := allowed.Decode(&r.allowed); err != nil {
				return err
			}
		}
	}
	// A drop-in is a merge patch, in which null removes.
	switch values := file[field]; {
	case values == nil:
	case isNull(values):
		clear(r.settings)
	case values.Kind != yaml.MappingNode:
		return fmt.Errorf("line %d: %s is not a map of keys to values", values.Line, field)
	}
	for key, value := range entries(file[field]) {
		if key = sysctl.Normalize(key); isNull(value) {
			delete(r.settings, key)
		} else {
			r.settings[key] = sysctl.KubeletDefault{Value: value.Value, File: name}
		}
	}
	return nil
}

// entries lets the last of a repeated key win, as the kubelet does and yaml's decoder does not.
func entries(mapping *yaml.Node) map[string]*yaml.Node {
	found := map[string]*yaml.Node{}
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(mapping.Content, 2) {
			found[pair[0].Value] = cmp.Or(pair[1].Alias, pair[1])
		}
	}
	return found
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
