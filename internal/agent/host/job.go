// Package host does the agent's work on the machine. Machine is the side in the
// pod. Every change is made by a job, a transient unit of the host's systemd, so
// that it ends or rolls back whatever becomes of the pod or the API server.
package host

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"
)

// Kind is what a job does.
type Kind string

// The kinds. Install also upgrades, repairs and configures.
const (
	Nothing   Kind = ""
	Configure Kind = "configure"
	Install   Kind = "install"
	Remove    Kind = "remove"
)

// Job is one change to the host.
type Job struct {
	Kind     Kind
	Revision string
	// Turn identifies the turn that the job runs in, if it needs one.
	Turn        time.Time
	Config      string
	InstallArgs []string
	SettleTime  time.Duration
}

// Result is how a job ended.
type Result struct {
	Kind        Kind
	Revision    string
	Turn, Ended time.Time
	Error       string
}

const (
	configPath = "/etc/crishim/config.yaml"
	// adminsConfigPath keeps the file that the chart's replaced.
	adminsConfigPath = configPath + ".before-chart"
	socketPath       = "/run/crishim/crishim.sock"

	// These are in the agent's directory on the host.
	shimFile     = "crishim"
	agentFile    = "crishim-agent"
	previousFile = "crishim.previous"
	jobFile      = "job.json"
	resultFile   = "result.json"
	// managedFile is there from before the first write until the removal is complete.
	managedFile = "managed"
)

// Startup holds the keys of the configuration that a reload does not change.
type Startup struct {
	MetricsAddress string `yaml:"metricsAddress"`
	LogFile        string `yaml:"logFile"`
	DrainTimeout   string `yaml:"drainTimeout"`
}

// ReadStartup reads what it can. It is crishim config check that judges a configuration.
func ReadStartup(config string) (startup Startup) {
	_ = yaml.Unmarshal([]byte(config), &startup)
	return startup
}

// replace writes a file whole or not at all.
func replace(path string, mode fs.FileMode, fill func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".crishim-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := errors.Join(fill(file), file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func writeText(path, text string) error {
	return replace(path, 0o644, func(file *os.File) error {
		_, err := file.WriteString(text)
		return err
	})
}

func writeJSON(path string, value any) error {
	return replace(path, 0o600, func(file *os.File) error { return json.NewEncoder(file).Encode(value) })
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return replace(to, 0o755, func(file *os.File) error {
		_, err := file.ReadFrom(source)
		return err
	})
}

func exists(path string) (bool, error) {
	_, err := os.Lstat(path)
	return err == nil, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
