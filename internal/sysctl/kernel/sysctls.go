// Package kernel asks the running kernel about its sysctls, in this process's
// own namespaces, in throwaway ones, or in a sandbox's.
package kernel

import (
	"errors"
	"io/fs"
	"strings"
)

// Namespaces is a set of namespace kinds that hold sysctls.
type Namespaces uint8

// The kinds of namespace that a trial can replace.
const (
	Network Namespaces = 1 << iota
	IPC
	UTS
)

// ErrTail wraps a failure that came after the kernel had taken the first part
// of a value. runc goes on to write the rest and crun does not, so only one of
// them would meet it.
var ErrTail = errors.New("the kernel refused the rest of the value")

// Reader looks at the sysctls of one set of namespaces. Keys are dotted.
type Reader interface {
	// Mode is a key's type and permissions.
	Mode(key string) (fs.FileMode, error)
	// Read is a key's value, with single spaces between its fields.
	Read(key string) (string, error)
	// Keys lists every key under a prefix such as "net.ipv4".
	Keys(prefix string) []string
}

// Writer also changes them. It is valid only on the goroutine and for the
// length of the call that handed it out.
type Writer interface {
	Reader
	// Write sets a key as an OCI runtime does, and returns how many bytes of the
	// value the kernel consumed in its first write.
	Write(key, value string) (int, error)
}

// NamespaceOf is the namespace that OCI runtimes accept a dotted key for, or
// zero for a key that they hold to be the whole machine's.
func NamespaceOf(key string) Namespaces {
	switch key {
	case "kernel.msgmax", "kernel.msgmnb", "kernel.msgmni", "kernel.sem",
		"kernel.shmall", "kernel.shmmax", "kernel.shmmni", "kernel.shm_rmid_forced":
		return IPC
	case "kernel.domainname":
		return UTS
	}
	switch {
	case strings.HasPrefix(key, "net."):
		return Network
	case strings.HasPrefix(key, "fs.mqueue."):
		return IPC
	}
	return 0
}
