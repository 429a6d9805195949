// Package cpus sets how many CPUs the daemon's goroutines share. On one, a call
// passes from goroutine to goroutine without waking a thread. Work that may
// compute for long borrows another, so that no call waits behind it.
package cpus

import (
	"os"
	"runtime"
	"sync"
)

var (
	mu       sync.Mutex
	limited  bool
	borrowed int
)

// UseOne applies until restore is called. It does nothing if GOMAXPROCS is set.
func UseOne() (restore func()) {
	if os.Getenv("GOMAXPROCS") != "" {
		return func() {}
	}
	change(func() { limited = true })
	return func() {
		change(func() {
			limited = false
			runtime.SetDefaultGOMAXPROCS()
		})
	}
}

// Borrow adds a CPU until giveBack is called.
func Borrow() (giveBack func()) {
	change(func() { borrowed++ })
	return func() { change(func() { borrowed-- }) }
}

func change(edit func()) {
	mu.Lock()
	defer mu.Unlock()
	edit()
	if limited {
		runtime.GOMAXPROCS(1 + borrowed)
	}
}
