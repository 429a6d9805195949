// Package install puts crishim between a node's kubelet and its runtime, and
// takes it away again. Linux and Windows share all of it but the service manager.
package install

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/crishim/crishim/internal/daemon/admin"
	"github.com/crishim/crishim/internal/sys/endpoint"
)

const (
	linux   = "linux"
	windows = "windows"

	shimService    = "crishim"
	kubeletService = "kubelet"
)

// Node is a machine, or an image of one.
type Node struct {
	OS string
	// Root is the directory that stands for the node's root. Empty is this machine's.
	Root string
	// System is nil for an image, in which nothing runs.
	System System
	// Out gets progress, notes and diffs.
	Out io.Writer
	// Timeout bounds each wait for a service, and Settle is how long the kubelet
	// must stay up to count as started.
	Timeout, Settle time.Duration
}

// System is what runs on a node.
type System interface {
	Services
	// Answers makes a CRI call.
	Answers(ctx context.Context, target endpoint.Endpoint) error
	// HandOver has the running shim start a new process and pass it the socket.
	HandOver(ctx context.Context, shim endpoint.Endpoint, request admin.HandOver) error
	// Healthy asks the kubelet's health check at host:port.
	Healthy(ctx context.Context, address string) error
}

// Services is a service manager.
type Services interface {
	Status(ctx context.Context, service string) (Status, error)
	// Reload makes changed definitions count.
	Reload(ctx context.Context) error
	// Restart also starts a service that is not running.
	Restart(ctx context.Context, service string) error
	StopShim(ctx context.Context) error
}

// Status is the state of a service.
type Status struct {
	Exists bool
	// Stopped is set for a service that nobody wants running, and not for one that crashed.
	Stopped bool
	// PID is zero unless the service is running.
	PID int
}

// Settings is a service manager that keeps its definitions outside files, as
// Windows' does. They are planned, shown, saved and restored as files are.
type Settings interface {
	// Setting returns nil if the service does not exist.
	Setting(service, name string) ([]byte, error)
	// SetSetting creates or, for nil, deletes a service along with its command.
	SetSetting(service, name string, value []byte) error
}

// The names of Settings. Dependencies are one service a line.
const (
	commandSetting      = "command"
	dependenciesSetting = "dependencies"
)

func (n Node) shim() endpoint.Endpoint { return mustParse(endpoint.DefaultListen(n.OS)) }

func (n Node) containerd() endpoint.Endpoint { return mustParse(endpoint.DefaultRuntime(n.OS)) }

func mustParse(constant string) endpoint.Endpoint {
	parsed, err := endpoint.Parse(constant)
	if err != nil {
		panic(err)
	}
	return parsed
}

func (n Node) say(format string, args ...any) {
	_, _ = fmt.Fprintf(n.Out, format+"\n", args...)
}
