//go:build linux

// Package stallfs is a file system that a test can slow down or hang. A process
// that waits on it cannot be killed, as with a volume whose server has gone.
package stallfs

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/crishim/crishim/test/kube"
)

// FS shows another directory. Its top stays usable when it hangs, so that it can
// still be mounted into a container.
type FS struct {
	fuse.RawFileSystem

	t       kube.T
	mu      sync.Mutex
	delay   time.Duration
	resumed chan struct{}
	waiters int
}

// Mount shows backing at dir until the test ends. The test's own process must not use dir.
func Mount(t kube.T, dir, backing string) *FS {
	t.Helper()
	err := errors.Join(os.MkdirAll(dir, 0o755), os.MkdirAll(backing, 0o755))
	root, rootErr := fs.NewLoopbackRoot(backing)
	if err = errors.Join(err, rootErr); err != nil {
		t.Fatalf("prepare a file system: %v", err)
	}
	var uncached time.Duration
	f := &FS{RawFileSystem: fs.NewNodeFS(root, &fs.Options{EntryTimeout: &uncached, AttrTimeout: &uncached}), t: t}
	server, err := fuse.NewServer(f, dir, &fuse.MountOptions{AllowOther: true, DirectMountStrict: true, Name: "stallfs"})
	if err == nil {
		go server.Serve()
		err = server.WaitMount()
	}
	if err != nil {
		t.Fatalf("mount a file system: %v", err)
	}
	t.Cleanup(func() {
		f.Resume()
		_ = unix.Unmount(dir, unix.MNT_DETACH)
	})
	return f
}

// Lookup is the first step of every use of a path, and so the place to stall.
func (f *FS) Lookup(cancel <-chan struct{}, header *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	f.mu.Lock()
	delay, resumed := f.delay, f.resumed
	if resumed != nil {
		f.waiters++
	}
	f.mu.Unlock()
	time.Sleep(delay)
	if resumed != nil {
		<-resumed
	}
	return f.RawFileSystem.Lookup(cancel, header, name, out)
}

// Slow makes each look-up take longer, until Resume.
func (f *FS) Slow(by time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.delay = by
}

// Hang leaves each look-up unanswered, until Resume.
func (f *FS) Hang() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.resumed = make(chan struct{})
}

// AwaitWaiter returns once some process is stuck.
func (f *FS) AwaitWaiter() {
	f.t.Helper()
	kube.Eventually(f.t, "a process to hang on the file system", func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.waiters == 0 {
			return errors.New("none has")
		}
		return nil
	})
}

// Resume answers all that waits.
func (f *FS) Resume() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.resumed != nil {
		close(f.resumed)
	}
	f.delay, f.resumed, f.waiters = 0, nil, 0
}
