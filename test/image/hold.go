package image

import (
	"net/http"
	"sync"
	"sync/atomic"
)

// Hold keeps pulls in flight: until Release, their blobs get headers and no body.
// containerd soon gives up on headers, and waits minutes for a body.
type Hold struct {
	Release  func()
	released chan struct{}
	reached  atomic.Bool
}

// HoldBlobs holds every blob that is asked for from now on.
func (r *Registry) HoldBlobs() *Hold {
	released := make(chan struct{})
	hold := &Hold{Release: sync.OnceFunc(func() { close(released) }), released: released}
	r.hold.Store(hold)
	return hold
}

// Reached reports whether a pull has asked for a blob.
func (h *Hold) Reached() bool { return h.reached.Load() }

type heldWriter struct {
	http.ResponseWriter
	hold *Hold
}

func (w heldWriter) Write(body []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).Flush(); err != nil {
		return 0, err
	}
	w.hold.reached.Store(true)
	<-w.hold.released
	return w.ResponseWriter.Write(body)
}
