// Package host does the agent's work on the machine. Machine is the side in the
// pod. Every change is made by a job, a transient unit of the host's systemd, so
// that it ends or rolls back whatever becomes of the pod or the API server.
package host

import (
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
