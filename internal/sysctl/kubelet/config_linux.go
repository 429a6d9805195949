package kubelet

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/crishim/crishim/internal/sysctl"
)

const (
	gate = "DefaultPodSysctls"
	// maxFileBytes is about 200 times a full configuration.
	maxFileBytes = 1 << 20
)

// process is a running kubelet.
type process struct {
	args    []string
	started time.Time
	// root is the root directory as it sees it, and workDir its working directory there.
	root, workDir string
}

// config is what one file says. A drop-in is a merge patch, in which null removes.
type config struct {
	Sysctls yaml.Node       `yaml:"defaultPodSysctls"`
	Gates   map[string]bool `yaml:"featureGates"`
}

func (p process) defaults() (sysctl.KubeletDefaults, error) {
	flags := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	file, dir, gates := flags.String("config", "", ""), flags.String("config-dir", "", ""), flags.StringSlice("feature-gates", nil, "")
	if err := flags.Parse(p.args); err != nil {
		return sysctl.KubeletDefaults{}, fmt.Errorf("read the kubelet's command line: %w", err)
	}

	r := reader{process: p, settings: map[string]sysctl.KubeletDefault{}}
	if *file != "" {
		if err := r.read(p.absolute(*file)); err != nil {
			return sysctl.KubeletDefaults{}, err
		}
	}
	if *dir != "" {
		if err := r.readDropIns(p.absolute(*dir)); err != nil {
			return sysctl.KubeletDefaults{}, err
		}
	}
	for _, setting := range *gates {
		if name, value, _ := strings.Cut(setting, "="); strings.TrimSpace(name) == gate {
			r.gateOpen, _ = strconv.ParseBool(strings.TrimSpace(value)) // The kubelet started, so it is valid.
		}
	}
	return sysctl.KubeletDefaults{Settings: r.settings, Outdated: r.changed && (r.gateOpen || len(r.settings) > 0)}, nil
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
	gateOpen, changed bool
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
			return r.read(path.Join(dir, name))
		}
		return nil
	})
}

func (r *reader) read(name string) error {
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
	var file config
	if err := yaml.Unmarshal(text, &file); err != nil {
		return err
	}
	if open, set := file.Gates[gate]; set {
		r.gateOpen = open
	}
	if file.Sysctls.IsZero() {
		return nil
	}
	var values map[string]*string
	if err := file.Sysctls.Decode(&values); err != nil {
		return err
	}
	if values == nil {
		clear(r.settings)
	}
	for key, value := range values {
		if key = sysctl.Normalize(key); value == nil {
			delete(r.settings, key)
		} else {
			r.settings[key] = sysctl.KubeletDefault{Value: *value, File: name}
		}
	}
	return nil
}
