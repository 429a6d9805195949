package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/crishim/crishim/internal/daemon/admin"
)

const (
	// root is the host's file system, as a privileged pod with hostPID sees it.
	root = "/proc/1/root"
	unit = "crishim-agent-job.service"
)

// Machine is the host, from inside the agent's pod.
type Machine struct {
	// dir is the agent's directory as the host names it, and the other paths are as the pod does.
	dir, dirHere, configHere, socketHere string
	staged                               bool
}

// NewMachine finds the host. The agent keeps its programs and its last result in dir there.
func NewMachine(dir string) (*Machine, error) {
	m := &Machine{dir: dir}
	for path, here := range map[string]*string{dir: &m.dirHere, configPath: &m.configHere, socketPath: &m.socketHere} {
		var err error
		if *here, err = securejoin.SecureJoin(root, path); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(root + "/run/systemd/system"); err != nil {
		return nil, fmt.Errorf("the agent needs a node with systemd, and a privileged pod with hostPID: %w", err)
	}
	return m, nil
}

// run runs one of the host's programs for a short question.
func (m *Machine) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	// env looks the program up on the host, which exec would do in the pod.
	command := exec.CommandContext(ctx, "/usr/bin/env", args...)
	command.SysProcAttr, command.Dir = &syscall.SysProcAttr{Chroot: root}, "/"
	command.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	return output(command)
}

// stage copies the image's programs to the host, once for each pod.
func (m *Machine) stage() error {
	if there, _ := exists(filepath.Join(m.dirHere, agentFile)); there && m.staged {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	err = errors.Join(copyProgram(filepath.Join(filepath.Dir(self), shimFile), filepath.Join(m.dirHere, shimFile)),
		copyProgram(self, filepath.Join(m.dirHere, agentFile)))
	m.staged = err == nil
	return err
}

// Needs says what kind of job would make the host as this one describes it.
func (m *Machine) Needs(ctx context.Context, job Job) (Kind, error) {
	if err := m.stage(); err != nil {
		return Nothing, err
	}
	// If the dry run fails, so will the install, which then says why on the Node.
	plan, err := m.run(ctx, append([]string{filepath.Join(m.dir, shimFile), "install", "--dry-run"}, job.InstallArgs...)...)
	if err != nil || !strings.Contains("\n"+plan, "\nNo file would change.") {
		return Install, ctx.Err()
	}
	config, _ := os.ReadFile(m.configHere)
	managed, err := m.Managed()
	if !managed || string(config) != job.Config {
		return Configure, err
	}
	return Nothing, nil
}

// Start starts a job and does not wait for it.
func (m *Machine) Start(ctx context.Context, job Job) error {
	if err := errors.Join(m.stage(), writeJSON(filepath.Join(m.dirHere, jobFile), job)); err != nil {
		return err
	}
	_, err := m.run(ctx, "systemd-run", "--quiet", "--collect", "--unit="+unit, "--service-type=exec", filepath.Join(m.dir, agentFile), "job")
	return err
}

// Last is the result of the latest job, unless that still runs.
func (m *Machine) Last(ctx context.Context) (result Result, running bool, err error) {
	state, err := m.run(ctx, "systemctl", "show", "--property=ActiveState", "--value", unit)
	if err != nil || state != "inactive" && state != "failed" {
		return result, true, err
	}
	err = readJSON(filepath.Join(m.dirHere, resultFile), &result)
	return result, false, unlessMissing(err)
}

// Record replaces the latest result.
func (m *Machine) Record(result Result) error {
	return writeJSON(filepath.Join(m.dirHere, resultFile), result)
}

// Managed reports whether an agent has installed, or taken over, the host's crishim.
func (m *Machine) Managed() (bool, error) { return exists(filepath.Join(m.dirHere, managedFile)) }

// Forget removes the agent's own files, and their directory if nothing else is in it.
func (m *Machine) Forget() (err error) {
	for _, name := range []string{shimFile, agentFile, previousFile, jobFile, resultFile} {
		err = errors.Join(err, unlessMissing(os.Remove(filepath.Join(m.dirHere, name))))
	}
	_ = os.Remove(m.dirHere)
	return err
}

// Status asks the host's shim.
func (m *Machine) Status(ctx context.Context) (admin.Status, error) {
	return fetch(ctx, m.socketHere)
}
