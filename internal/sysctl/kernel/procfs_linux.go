package kernel

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	pathrs "github.com/cyphar/filepath-securejoin/pathrs-lite"
	"github.com/cyphar/filepath-securejoin/pathrs-lite/procfs"
	"golang.org/x/sys/unix"
)

// procSys is /proc/sys, opened as runc does it: in a private procfs where the kernel
// allows one, which is writable even on a kind node, and never through a mount, which
// could pin the host's namespace. The kernel resolves each name in the namespaces of
// the calling thread, so one serves every trial.
type procSys struct{ root *procfs.Handle }

var opened struct {
	sync.Mutex
	procSys *procSys
}

// openProcSys keeps only a success, since a failure such as EMFILE may pass.
func openProcSys() (*procSys, error) {
	opened.Lock()
	defer opened.Unlock()
	if opened.procSys == nil {
		root, err := procfs.OpenUnsafeProcRoot()
		if err != nil {
			return nil, fmt.Errorf("open /proc: %w", err)
		}
		opened.procSys = &procSys{root}
	}
	return opened.procSys, nil
}

// pathOf cannot lead out of sys: no dot is left in it.
func pathOf(key string) string {
	return path.Join(append([]string{"sys"}, strings.FieldsFunc(key, func(r rune) bool { return r == '.' || r == '/' })...)...)
}

func (p *procSys) open(key string, flags int) (*os.File, error) {
	file, err := p.root.OpenRoot(pathOf(key))
	if err == nil && flags != unix.O_PATH {
		handle := file
		defer handle.Close()
		file, err = pathrs.Reopen(handle, flags)
	}
	if err != nil {
		return nil, pathError("open", key, err)
	}
	return file, nil
}

// pathError leaves out the library's words, which hold descriptor numbers that change from call to call.
func pathError(op, key string, err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	return &fs.PathError{Op: op, Path: "/proc/" + pathOf(key), Err: err}
}

func (p *procSys) Mode(key string) (fs.FileMode, error) {
	file, err := p.open(key, unix.O_PATH)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Mode(), nil
}

func (p *procSys) Read(key string) (string, error) {
	file, err := p.open(key, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	value, err := io.ReadAll(file)
	return strings.Join(strings.Fields(string(value)), " "), err
}

func (p *procSys) Keys(prefix string) []string {
	dir, err := p.open(prefix, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(-1) // A partial list still serves for suggestions.
	var keys []string
	for _, entry := range entries {
		if key := prefix + "." + entry.Name(); entry.IsDir() {
			keys = append(keys, p.Keys(key)...)
		} else {
			keys = append(keys, key)
		}
	}
	return keys
}

// entered is /proc/sys as seen by a thread that has left the process's own
// namespaces of the given kinds.
type entered struct {
	*procSys
	kinds  Namespaces
	thread int
}

func (e entered) Write(key, value string) (int, error) {
	if NamespaceOf(key)&e.kinds == 0 || unix.Gettid() != e.thread {
		return 0, fmt.Errorf("writing %q here would change the host", key)
	}
	file, err := e.open(key, unix.O_WRONLY)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	taken, err := unix.Write(int(file.Fd()), []byte(value))
	if err != nil {
		return 0, pathError("write", key, err)
	}
	if taken < len(value) {
		if _, err := file.WriteString(value[taken:]); err != nil {
			return taken, fmt.Errorf("%w: %w", ErrTail, pathError("write", key, err))
		}
	}
	return taken, nil
}
