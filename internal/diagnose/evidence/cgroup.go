package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// CgroupRoot is where a node mounts its cgroups.
const CgroupRoot = "/sys/fs/cgroup"

// Memory is the state of a memory cgroup.
type Memory struct {
	// Limit is in bytes, which the kernel rounds down to whole pages.
	Limit int64
	// Limited is false when there is no limit.
	Limited bool
	// Reached means that usage has come up against the limit.
	Reached bool
}

// ReadMemory reads a cgroup of either version below root.
func ReadMemory(root, cgroup string) (Memory, error) {
	cgroup = filepath.Join(string(filepath.Separator), cgroup)
	read := func(parts ...string) (string, error) {
		content, err := os.ReadFile(filepath.Join(root, filepath.Join(parts...)))
		return strings.TrimSpace(string(content)), err
	}
	limit, err := read(cgroup, "memory.max")
	if err == nil {
		events, _ := read(cgroup, "memory.events")
		return parseMemory(limit, strings.Contains(events, "max ") && !strings.Contains(events, "max 0"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		limit, err = read("memory", cgroup, "memory.limit_in_bytes")
	}
	if err != nil {
		return Memory{}, fmt.Errorf("read the pod's memory cgroup: %w", err)
	}
	// With swap accounting the combined counter is charged, and fails, first.
	failures, _ := read("memory", cgroup, "memory.failcnt")
	withSwap, _ := read("memory", cgroup, "memory.memsw.failcnt")
	peak, _ := read("memory", cgroup, "memory.max_usage_in_bytes")
	return parseMemory(limit, strings.Trim(failures+withSwap, "0") != "" || peak == limit)
}

func parseMemory(limit string, reached bool) (Memory, error) {
	// Version 1 writes no limit as a number near the largest.
	const unlimited = 1 << 62
	if limit == "max" {
		return Memory{}, nil
	}
	bytes, err := strconv.ParseInt(limit, 10, 64)
	if err != nil {
		return Memory{}, fmt.Errorf("read the pod's memory limit: %w", err)
	}
	if bytes >= unlimited {
		return Memory{}, nil
	}
	return Memory{Limit: bytes, Limited: true, Reached: reached}, nil
}
