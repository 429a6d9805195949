package worker

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

var errHungMount = errors.New("its mount has stopped answering, and is left alone for a while")

// mount is a mount point, and the device that all mounts of its file system share.
type mount struct{ point, device string }

// mountWatch reports a file access that hangs, and refuses those on mounts that have.
type mountWatch struct {
	stalled func(device string)

	mu   sync.Mutex
	hung []string
	// table is read only if a job needs it, since a full node has hundreds of mounts.
	table func() []mount
}

func (w *mountWatch) reset(hung []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hung, w.table = hung, sync.OnceValue(readMounts)
}

func (w *mountWatch) guard(path string) (done func(), err error) {
	w.mu.Lock()
	hung, table := w.hung, w.table
	w.mu.Unlock()
	if len(hung) > 0 && slices.Contains(hung, deviceOf(path, table())) {
		return nil, errHungMount
	}
	alarm := time.AfterFunc(stallAfter, func() { w.stalled(deviceOf(path, table())) })
	return func() { alarm.Stop() }, nil
}

// deviceOf goes by names alone, because asking the path's file system is what may hang.
func deviceOf(path string, table []mount) string {
	innermost := mount{device: "volume " + filepath.VolumeName(path)}
	for _, m := range table {
		if len(m.point) >= len(innermost.point) && strings.HasPrefix(path+"/", strings.TrimSuffix(m.point, "/")+"/") {
			innermost = m
		}
	}
	return innermost.device
}
