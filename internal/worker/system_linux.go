package worker

import (
	"errors"
	"fmt"
	"os"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

func limitMemory() error {
	// The daemon's own score protects it from the OOM killer, and is inherited.
	scoreErr := os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	// Unlike RLIMIT_AS, this does not count the address space that Go only reserves.
	return errors.Join(scoreErr, unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryLimit, Max: memoryLimit}))
}

// readMounts gives none if it cannot tell, and then all paths count as one mount.
func readMounts() []mount {
	all, _ := mountinfo.GetMounts(nil)
	table := make([]mount, len(all))
	for i, m := range all {
		table[i] = mount{point: m.Mountpoint, device: fmt.Sprintf("%s %d:%d", m.FSType, m.Major, m.Minor)}
	}
	return table
}
