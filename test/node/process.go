//go:build linux

package node

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/crishim/crishim/test/jail"
	"github.com/crishim/crishim/test/kube"
)

// process is a long-running program of the node, over all its restarts.
type process struct {
	name string

	mutex    sync.Mutex
	cmd      *exec.Cmd
	exited   chan struct{}
	modified bool // frozen, or started with other than the default settings
}

var (
	containerd = &process{name: "containerd"}
	shim       = &process{name: "crishim"}
	kubelet    = &process{name: "kubelet"}
)

func (p *process) logPath() string { return filepath.Join(jail.LogDir(), p.name+".log") }

// start replaces the running process, if there is one.
func (p *process) start(cmd *exec.Cmd, modified bool) error {
	p.stop()
	log, err := os.OpenFile(p.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if cmd.Dir == "" {
		cmd.Dir = jail.Dir()
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The result stays in cmd.ProcessState.
		close(exited)
	}()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cmd, p.exited, p.modified = cmd, exited, modified
	return nil
}

// current returns nil if the process is not running.
func (p *process) current() (*exec.Cmd, <-chan struct{}) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	select {
	case <-p.exited:
		return nil, nil
	default:
		return p.cmd, p.exited
	}
}

func (p *process) running() bool {
	cmd, _ := p.current()
	return cmd != nil
}

func (p *process) atDefaults() bool {
	running := p.running()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return running && !p.modified
}

func (p *process) setModified() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.modified = true
}

func (p *process) stop() int { return p.end(syscall.SIGTERM) }

// end returns the exit code, or -1 if a signal ended the process or it was not running.
func (p *process) end(signal syscall.Signal) int {
	cmd, exited := p.current()
	if cmd == nil {
		return -1
	}
	// Signalling fails only if the process has just ended.
	_ = cmd.Process.Signal(signal)
	_ = cmd.Process.Signal(syscall.SIGCONT)
	select {
	case <-exited:
	case <-time.After(time.Minute):
		_ = cmd.Process.Kill()
		<-exited
	}
	return cmd.ProcessState.ExitCode()
}

// await polls until ready returns nil, and gives up if the process exits.
func (p *process) await(t kube.T, ready func() error) {
	t.Helper()
	kube.Eventually(t, p.name, func() error {
		if p.running() {
			return ready()
		}
		const tail = 2000
		log, _ := os.ReadFile(p.logPath())
		return fmt.Errorf("%w: it exited, and its log ends:\n%s", kube.ErrHopeless, log[max(0, len(log)-tail):])
	})
}

// Daemon controls containerd, crishim or the kubelet.
type Daemon struct {
	node    *Node
	process *process
}

// Stop sends SIGTERM, waits, and returns the exit code.
func (d Daemon) Stop() int {
	d.node.disturb()
	return d.process.stop()
}

// Kill sends SIGKILL and waits.
func (d Daemon) Kill() {
	d.node.disturb()
	d.process.end(syscall.SIGKILL)
}

// Signal sends a signal, such as SIGHUP, and does not wait.
func (d Daemon) Signal(signal syscall.Signal) {
	d.node.t.Helper()
	d.node.disturb()
	d.node.must(syscall.Kill(d.PID(), signal))
}

// Freeze stops the process until Thaw.
func (d Daemon) Freeze() {
	d.process.setModified()
	d.Signal(syscall.SIGSTOP)
}

// Thaw undoes Freeze.
func (d Daemon) Thaw() { d.Signal(syscall.SIGCONT) }

// Running reports whether the process exists.
func (d Daemon) Running() bool { return d.process.running() }

// PID is the id of the process, which must be running.
func (d Daemon) PID() int {
	d.node.t.Helper()
	cmd, _ := d.process.current()
	if cmd == nil {
		d.node.t.Fatalf("%s is not running", d.process.name)
		panic("Fatalf returned")
	}
	return cmd.Process.Pid
}

// Log is all that the daemon has written since the node booted.
func (d Daemon) Log() string {
	d.node.t.Helper()
	text, err := os.ReadFile(d.process.logPath())
	d.node.must(err)
	return string(text)
}
