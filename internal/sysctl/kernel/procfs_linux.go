package kernel

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// procSys is an open /proc/sys. The kernel resolves each name under it in the
// namespaces of the calling thread, so one serves every trial.
type procSys struct {
	dir int
	// covered are the paths that another mount lies on. A bind mount pins the
	// namespace it was made in, so a write through one could reach the host.
	covered []string
}

var opened struct {
	sync.Mutex
	procSys *procSys
}

func openProcSys() (*procSys, error) {
	opened.Lock()
	defer opened.Unlock()
	if opened.procSys != nil {
		return opened.procSys, nil
	}
	sys, err := privateProcSys()
	if err != nil {
		sys, err = sharedProcSys()
	}
	opened.procSys = sys
	return sys, err
}

// privateProcSys uses a procfs of its own, attached nowhere, as runc does. That
// one is writable even where /proc/sys is not, as on a kind node. It takes
// Linux 5.2 and CAP_SYS_ADMIN.
func privateProcSys() (*procSys, error) {
	config, err := unix.Fsopen("proc", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(config)
	if err := unix.FsconfigCreate(config); err != nil {
		return nil, err
	}
	mount, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(mount)
	dir, err := unix.Openat(mount, "sys", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &procSys{dir: dir}, nil
}

func sharedProcSys() (*procSys, error) {
	var info unix.Statfs_t
	if err := unix.Statfs("/proc/sys", &info); err != nil {
		return nil, fmt.Errorf("look at /proc/sys: %w", err)
	}
	if info.Type != unix.PROC_SUPER_MAGIC {
		return nil, fmt.Errorf("/proc/sys is hidden by another file system: %w", unix.EXDEV)
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, fmt.Errorf("list mounts: %w", err)
	}
	dir, err := unix.Open("/proc/sys", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open /proc/sys: %w", err)
	}
	return &procSys{dir: dir, covered: mountsUnderProcSys(string(mounts))}, nil
}

func mountsUnderProcSys(mountinfo string) []string {
	const mountPointField = 4
	var paths []string
	for line := range strings.Lines(mountinfo) {
		if fields := strings.Fields(line); len(fields) > mountPointField {
			if path, under := strings.CutPrefix(fields[mountPointField], "/proc/sys/"); under {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// path cannot lead out of /proc/sys: no dot is left in it, and it is relative.
func (p *procSys) path(key string) (string, error) {
	path := strings.Join(strings.FieldsFunc(key, func(r rune) bool { return r == '.' || r == '/' }), "/")
	for _, covered := range p.covered {
		if path == covered || strings.HasPrefix(path, covered+"/") {
			return "", fmt.Errorf("a mount lies on /proc/sys/%s: %w", covered, unix.EXDEV)
		}
	}
	return path, nil
}

func (p *procSys) open(key string, flags int) (*os.File, error) {
	path, err := p.path(key)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Openat(p.dir, path, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: "/proc/sys/" + path, Err: err}
	}
	return os.NewFile(uintptr(fd), "/proc/sys/"+path), nil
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
		return 0, &fs.PathError{Op: "write", Path: file.Name(), Err: err}
	}
	if taken < len(value) {
		if _, err := file.WriteString(value[taken:]); err != nil {
			return taken, fmt.Errorf("%w: %w", ErrTail, err)
		}
	}
	return taken, nil
}
