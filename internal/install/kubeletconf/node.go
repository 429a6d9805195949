// Package kubeletconf finds how a node starts its kubelet, and plans the changes
// that give it another endpoint.
package kubeletconf

import (
	"fmt"
	"path"
	"strings"

	"github.com/crishim/crishim/internal/install/filetx"
	"github.com/crishim/crishim/internal/sys/endpoint"
)

const (
	linux   = "linux"
	windows = "windows"
)

// EtcUnits is the directory for an admin's own units.
const EtcUnits = "/etc/systemd/system/"

// Node is what reading a kubelet's configuration needs to know of its machine.
type Node struct {
	OS string
	// Running is false for an image.
	Running bool
}

// Shim is the endpoint that install gives the shim.
func (n Node) Shim() endpoint.Endpoint { return MustParse(endpoint.DefaultListen(n.OS)) }

// Containerd is containerd's usual endpoint.
func (n Node) Containerd() endpoint.Endpoint { return MustParse(endpoint.DefaultRuntime(n.OS)) }

// MustParse is for an endpoint that is known to be sound.
func MustParse(constant string) endpoint.Endpoint {
	parsed, err := endpoint.Parse(constant)
	if err != nil {
		panic(err)
	}
	return parsed
}

// OnNode gives each file one name: with slashes, and on Windows with a drive.
func (n Node) OnNode(file string) string {
	if n.OS != windows {
		return path.Clean(file)
	}
	file = path.Clean(strings.ReplaceAll(file, `\`, "/"))
	switch {
	case filetx.HasDrive(file):
		return strings.ToUpper(file[:1]) + file[1:]
	case strings.HasPrefix(file, "/"):
		return systemDrive() + file
	default:
		return file
	}
}

// IsAbsolute takes a path of either OS.
func IsAbsolute(file string) bool { return path.IsAbs(file) || filetx.HasDrive(file) }

// ParseEndpoint refuses what this node's kubelet could not use.
func (n Node) ParseEndpoint(text string) (endpoint.Endpoint, error) {
	parsed, err := endpoint.Parse(text)
	switch {
	case err != nil:
		return parsed, err
	case n.OS == windows && !parsed.Pipe:
		return parsed, fmt.Errorf("endpoint %q is not a named pipe", text)
	case n.OS != windows && !path.IsAbs(parsed.Path):
		return parsed, fmt.Errorf("endpoint %q is not a socket with an absolute path", text)
	case strings.ContainsFunc(parsed.Path, func(r rune) bool { return r < ' ' || r == '"' }):
		return parsed, fmt.Errorf("endpoint %q holds a quote or a control character", text)
	default:
		return parsed, nil
	}
}

// SameEndpoint compares names only, because the node may be an image.
func SameEndpoint(a, b endpoint.Endpoint) bool {
	if a.Pipe || b.Pipe {
		return a.Same(b)
	}
	return strings.Replace(a.Path, "/var/run/", "/run/", 1) == strings.Replace(b.Path, "/var/run/", "/run/", 1)
}

func names(text string, target endpoint.Endpoint) bool {
	parsed, err := endpoint.Parse(text)
	return err == nil && SameEndpoint(parsed, target)
}
