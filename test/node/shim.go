//go:build linux

package node

import (
	"os/exec"
	"strings"
)

// ShimDaemon controls "crishim serve".
type ShimDaemon struct{ Daemon }

// Start starts or restarts the shim with these flags, and waits until it listens
// on ShimSocket. containerd need not be running.
func (s ShimDaemon) Start(flags ...string) {
	s.node.t.Helper()
	s.node.disturb()
	s.node.startShim(flags)
}

// StartCommand is Start for another program, or another environment. It must listen on ShimSocket.
func (s ShimDaemon) StartCommand(cmd *exec.Cmd) {
	s.node.t.Helper()
	s.node.disturb()
	s.node.startShimCommand(cmd, true)
}

// WaitReady waits until containerd answers through the shim.
func (s ShimDaemon) WaitReady() {
	s.node.t.Helper()
	shim.await(s.node.t, func() error { return runtimeReady(ShimSocket) })
}

// LogLines returns the lines of the log that hold all the given texts.
func (s ShimDaemon) LogLines(texts ...string) []string {
	s.node.t.Helper()
	var lines []string
next:
	for line := range strings.Lines(s.Log()) {
		for _, text := range texts {
			if !strings.Contains(line, text) {
				continue next
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func (n *Node) startShim(flags []string) {
	n.t.Helper()
	n.startShimCommand(exec.Command(Binary(), append([]string{"serve"}, flags...)...), len(flags) > 0)
}

func (n *Node) startShimCommand(cmd *exec.Cmd, modified bool) {
	n.t.Helper()
	n.must(shim.start(cmd, modified))
	shim.await(n.t, func() error { return listening(ShimSocket) })
}
