package worker

import (
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"time"
)

// process is one worker, as the daemon sees it.
type process struct {
	// replies is closed when the process has ended, and err then says how.
	replies chan reply
	err     error
	// requests takes one job at a time, and never blocks.
	requests chan request
	killed   chan struct{}
	kill     func()
	// idle ends a worker that has had nothing to do for a while.
	idle *time.Timer
}

// startProcess returns at once, since even starting a program can hang.
func startProcess(command *exec.Cmd) *process {
	p := &process{replies: make(chan reply), requests: make(chan request, 1), killed: make(chan struct{})}
	p.kill = sync.OnceFunc(func() { close(p.killed) })
	go func() {
		defer close(p.replies)
		defer p.kill()
		p.err = p.run(command)
	}()
	return p
}

func (p *process) run(command *exec.Cmd) error {
	in, err := command.StdinPipe()
	if err != nil {
		return err
	}
	out, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	// Standard error is dropped: a dying Go program prints values, which may be secret.
	if err := command.Start(); err != nil {
		return fmt.Errorf("start a worker: %w", err)
	}
	go p.feed(in)
	go func() {
		<-p.killed
		_ = command.Process.Kill()
	}()
	for decoder := json.NewDecoder(out); ; {
		var next reply
		if decoder.Decode(&next) != nil {
			break
		}
		select {
		case p.replies <- next:
		case <-p.killed:
		}
	}
	p.kill()
	_ = command.Wait() // The state says the same, and is there after a clean exit too.
	return fmt.Errorf("the worker ended with %s", command.ProcessState)
}

func (p *process) feed(in io.Writer) {
	for encoder := json.NewEncoder(in); ; {
		select {
		case next := <-p.requests:
			if encoder.Encode(next) != nil {
				p.kill()
			}
		case <-p.killed:
			return
		}
	}
}

// wait returns once the process has really gone. On a dead mount that may be never.
func (p *process) wait() {
	for range p.replies { //nolint:revive // Late replies have no reader.
	}
}
