// Package inflight notes the starts, hooks and stops that containerd is working on, for
// the next shim to find if this one dies. The notes are small files beside the
// socket, so they go with a reboot, as the calls do.
package inflight

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

const (
	format = 1
	// patience bounds a wait for the directory, which is in memory on most nodes.
	patience = time.Second
	// KeptFor covers a kubelet that pulls an image between its decision and its call.
	KeptFor = 15 * time.Minute
)

var errStalled = errors.New("the directory for calls in flight does not answer")

// Kind is the call that a note is about.
type Kind string

// The kinds of call whose loss would harm a pod.
const (
	Start Kind = "start"
	Stop  Kind = "stop"
	// PostStart lasts from a start to the end of the hook that may follow it.
	PostStart Kind = "postStart"
)

// Call is one note.
type Call struct {
	Format      int    `json:"format"`
	Kind        Kind   `json:"kind"`
	ContainerID string `json:"containerId"`
	// Until is when containerd will have finished at the latest.
	Until time.Time `json:"until"`
	// Shim tells one run of the daemon from another.
	Shim string `json:"shim"`

	path string
}

// Notes is safe for concurrent use. Its trouble costs a note, and never a call.
type Notes struct {
	dir    string
	shim   string
	report func(error)
	// overdue counts the accesses that have outlasted patience and not yet ended.
	overdue atomic.Int32
}

// Open names the directory, which is made when needed.
func Open(dir string, report func(error)) *Notes {
	return &Notes{dir: dir, shim: rand.Text(), report: report}
}

// Begin notes a call, until end is called.
func (n *Notes) Begin(kind Kind, containerID string, until time.Time) (end func()) {
	call := Call{Format: format, Kind: kind, ContainerID: containerID, Until: until, Shim: n.shim, path: filepath.Join(n.dir, rand.Text())}
	n.access(func() error {
		encoded, err := json.Marshal(call)
		return errors.Join(err, os.MkdirAll(n.dir, 0o700), os.WriteFile(call.path, encoded, 0o600))
	})
	return func() { n.Forget(call) }
}

// Forget removes a note.
func (n *Notes) Forget(call Call) {
	n.access(func() error { return os.Remove(call.path) })
}

// Orphans are the calls that another shim has left, by container.
func (n *Notes) Orphans(kind Kind) map[string]Call {
	orphans := map[string]Call{}
	answered := n.access(func() error {
		entries, err := os.ReadDir(n.dir)
		for _, entry := range entries {
			if call, live := n.read(entry); live && call.Shim != n.shim && call.Kind == kind && call.Until.After(orphans[call.ContainerID].Until) {
				orphans[call.ContainerID] = call
			}
		}
		return err
	})
	if !answered {
		return nil
	}
	return orphans
}

// Prune removes the notes that are of no more use.
func (n *Notes) Prune() { n.Orphans("") }

// read removes a note that has expired. One that is cut short expires by its file's age.
func (n *Notes) read(entry fs.DirEntry) (call Call, live bool) {
	path := filepath.Join(n.dir, entry.Name())
	encoded, err := os.ReadFile(path)
	live = err == nil && json.Unmarshal(encoded, &call) == nil && call.Format == format
	if info, err := entry.Info(); !live && err == nil {
		call.Until = info.ModTime()
	}
	if time.Since(call.Until) > KeptFor {
		_ = os.Remove(path)
		return call, false
	}
	call.path = path
	return call, live
}

func (n *Notes) access(work func() error) (answered bool) {
	if n.overdue.Load() > 0 {
		n.report(errStalled)
		return false
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			n.report(err)
		}
		return true
	case <-time.After(patience):
		n.overdue.Add(1)
		go func() {
			<-done
			n.overdue.Add(-1)
		}()
		n.report(errStalled)
		return false
	}
}
