package profile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/crishim/crishim/internal/sysctl"
)

// Kubelet is what decides whether a node admits a pod's sysctls.
type Kubelet struct {
	// Version is empty if it is not known.
	Version              string   `json:"version,omitempty"`
	AllowedUnsafeSysctls []string `json:"allowedUnsafeSysctls"`
}

// Allows reports whether allowedUnsafeSysctls covers a key.
func (k *Kubelet) Allows(key string) bool {
	key = sysctl.Normalize(key)
	return slices.ContainsFunc(k.AllowedUnsafeSysctls, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(sysctl.Normalize(pattern), "*")
		return key == prefix || (wild && strings.HasPrefix(key, prefix))
	})
}

// AtLeast compares the kubelet's version with one such as 1.32.
func (k *Kubelet) AtLeast(version string) (atLeast, known bool) {
	var own, wanted int
	_, ownErr := fmt.Sscanf(k.Version, "v1.%d", &own)
	_, wantedErr := fmt.Sscanf(version, "1.%d", &wanted)
	known = ownErr == nil && wantedErr == nil
	return known && own >= wanted, known
}

// RunningKubelet reads the command line and the files of this machine's kubelet.
func RunningKubelet(ctx context.Context) (*Kubelet, error) {
	process, err := findKubelet()
	if err != nil {
		return nil, err
	}
	line, err := os.ReadFile(process + "/cmdline")
	if err != nil {
		return nil, err
	}
	allowed, err := allowedSysctls(strings.Split(string(line), "\x00"), process+"/cwd")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	version, _ := exec.CommandContext(ctx, process+"/exe", "--version").Output() // The profile serves without it.
	return &Kubelet{Version: strings.TrimSpace(strings.TrimPrefix(string(version), "Kubernetes ")), AllowedUnsafeSysctls: allowed}, nil
}

// findKubelet takes only a process of root's with our own mounts. Any other is in
// a container or merely has the name, and its program must not be run.
func findKubelet() (string, error) {
	own, err := os.Readlink("/proc/self/ns/mnt")
	if err != nil {
		return "", err
	}
	processes, _ := filepath.Glob("/proc/[0-9]*") // The pattern is well-formed.
	for _, process := range processes {
		status, _ := os.ReadFile(process + "/status") // It may have ended.
		if !strings.HasPrefix(string(status), "Name:\tkubelet\n") || !strings.Contains(string(status), "\nUid:\t0\t0\t0\t") {
			continue
		}
		if mounts, _ := os.Readlink(process + "/ns/mnt"); mounts == own {
			return process, nil
		}
	}
	return "", errors.New("no process named kubelet runs here")
}

// allowedSysctls follows the kubelet: flags count over drop-ins, and those over the file.
func allowedSysctls(args []string, workingDir string) ([]string, error) {
	flags := map[string][]string{}
	for i, arg := range args {
		name, value, inline := strings.Cut(arg, "=")
		if !inline && i+1 < len(args) {
			value = args[i+1]
		}
		name = strings.ReplaceAll(name, "_", "-")
		flags[name] = append(flags[name], value)
	}
	if lists, set := flags["--allowed-unsafe-sysctls"]; set {
		return strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == '"' }), nil
	}
	allowed := []string{}
	for _, flag := range []string{"--config", "--config-dir"} {
		values := flags[flag]
		if len(values) == 0 || values[len(values)-1] == "" {
			continue
		}
		root := values[len(values)-1]
		if !filepath.IsAbs(root) {
			root = workingDir + "/" + root
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || (flag == "--config-dir" && filepath.Ext(path) != ".conf") {
				return err
			}
			return readAllowed(path, &allowed)
		})
		if err != nil {
			return nil, fmt.Errorf("read the kubelet's %s: %w", flag, err)
		}
	}
	return allowed, nil
}

func readAllowed(path string, allowed *[]string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var config struct {
		Allowed []string `yaml:"allowedUnsafeSysctls"`
	}
	if err := yaml.Unmarshal(content, &config); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if config.Allowed != nil {
		*allowed = config.Allowed
	}
	return nil
}
