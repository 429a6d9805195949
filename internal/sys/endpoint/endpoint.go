// Package endpoint names, dials and listens on the local sockets and named
// pipes that CRI runs over.
package endpoint

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// Endpoint is a Unix socket or a Windows named pipe.
type Endpoint struct {
	// Path is a socket's file, or a pipe's name in the form \\.\pipe\NAME.
	Path string
	Pipe bool
}

const (
	pipePrefix = `\\.\pipe\`
	// maxSocketPath is what fits in sockaddr_un.
	maxSocketPath = 107
)

// DefaultListen is the shim's own endpoint on a node of the given OS.
func DefaultListen(nodeOS string) string {
	if nodeOS == "windows" {
		return "npipe:////./pipe/crishim"
	}
	return "unix:///run/crishim/crishim.sock"
}

// DefaultRuntime is containerd's endpoint on a node of the given OS.
func DefaultRuntime(nodeOS string) string {
	if nodeOS == "windows" {
		return "npipe:////./pipe/containerd-containerd"
	}
	return "unix:///run/containerd/containerd.sock"
}

// Parse accepts unix://PATH, a bare path, npipe://./pipe/NAME,
// npipe:////./pipe/NAME and \\.\pipe\NAME.
func Parse(text string) (Endpoint, error) {
	scheme, rest, hasScheme := strings.Cut(text, "://")
	switch {
	case strings.TrimSpace(text) == "":
		return Endpoint{}, errors.New("the endpoint is empty")
	case strings.ContainsRune(text, 0):
		return Endpoint{}, fmt.Errorf("endpoint %q holds a NUL", text)
	case hasScheme && strings.EqualFold(scheme, "npipe"):
		return parsePipe(text, rest)
	case hasScheme && strings.EqualFold(scheme, "unix"):
		return parseSocket(text, rest)
	case hasScheme:
		return Endpoint{}, fmt.Errorf("endpoint %q: %q is not supported; use unix://, npipe:// or a path", text, scheme+"://")
	case strings.HasPrefix(strings.ReplaceAll(text, "/", `\`), `\\.\`):
		return parsePipe(text, text)
	default:
		return parseSocket(text, strings.TrimPrefix(text, "unix:"))
	}
}

func parsePipe(text, name string) (Endpoint, error) {
	name = `\\` + strings.TrimLeft(strings.ReplaceAll(name, "/", `\`), `\`)
	if len(name) <= len(pipePrefix) || !strings.EqualFold(name[:len(pipePrefix)], pipePrefix) {
		return Endpoint{}, fmt.Errorf("endpoint %q is not a local pipe; write npipe:////./pipe/NAME", text)
	}
	return Endpoint{Path: pipePrefix + name[len(pipePrefix):], Pipe: true}, nil
}

func parseSocket(text, file string) (Endpoint, error) {
	switch {
	case file == "":
		return Endpoint{}, fmt.Errorf("endpoint %q has no path", text)
	case path.Clean(file)[0] == '@':
		return Endpoint{}, fmt.Errorf("endpoint %q is an abstract socket, which has no permissions; use a path", text)
	case len(path.Clean(file)) > maxSocketPath:
		return Endpoint{}, fmt.Errorf("endpoint %q: a socket's path can be at most %d bytes long", text, maxSocketPath)
	}
	return Endpoint{Path: path.Clean(file)}, nil
}

// String is the form that the kubelet and crictl take.
func (e Endpoint) String() string {
	if e.Pipe {
		return "npipe://" + strings.ReplaceAll(e.Path, `\`, "/")
	}
	return "unix://" + e.Path
}
