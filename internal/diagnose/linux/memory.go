package linux

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/pkg/errors"
)

const (
	// borderlineMemory is the most that a runtime has been seen to need. Under it
	// a start may fail or succeed by chance.
	borderlineMemory = 16 << 20
	// borderlineRepeats is how many attempts in a row such a limit gets.
	borderlineRepeats = 4
)

// starvation is how a runtime's death from lack of memory comes out.
var starvation = []errors.Reason{
	errors.MemoryLimitTooLow, errors.ContainerInitDied, errors.NodeOutOfMemory, errors.RuntimeCrashed, errors.RuntimeShimGone,
}

// mayBeStarved also accepts an unfamiliar text, since a process can be killed at any step.
func mayBeStarved(suspect errors.Suspect) bool {
	return !suspect.Known() || slices.Contains(starvation, suspect.Reason)
}

// checkPodMemory asks the pod's cgroup. The request's own figure is no proof:
// it is a sum that binds the sandbox only if every container has a limit.
func (d *Node) checkPodMemory(f evidence.Failure, suspect errors.Suspect) (errors.Diagnosis, error) {
	linux := f.Sandbox.GetLinux()
	asked := linux.GetResources().GetMemoryLimitInBytes()
	ranRuntime := suspect.Known() || strings.Contains(f.Text, " task")
	if asked <= 0 || asked > borderlineMemory || linux.GetCgroupParent() == "" || !mayBeStarved(suspect) || !ranRuntime {
		return errors.Diagnosis{}, nil
	}
	memory, err := evidence.ReadMemory(d.cgroupRoot, linux.GetCgroupParent())
	if err != nil || !memory.Limited || memory.Limit > asked {
		return errors.Diagnosis{}, err
	}
	diagnosis := errors.CheckMemoryLimit(asked, "")
	if !diagnosis.Known() && memory.Reached {
		diagnosis = borderline(asked, "pod")
		diagnosis.Repeats = borderlineRepeats
	}
	diagnosis.RuntimeSaid = errors.Innermost(f.Text)
	return diagnosis, nil
}

// checkMemory judges the limit of a container whose start has failed for good.
func (c *container) checkMemory(suspect errors.Suspect) errors.Diagnosis {
	linux := c.spec.Linux
	if linux == nil || linux.Resources == nil || linux.Resources.Memory == nil || linux.Resources.Memory.Limit == nil {
		return errors.Diagnosis{}
	}
	limit := *linux.Resources.Memory.Limit
	if diagnosis := errors.CheckMemoryLimit(limit, ""); diagnosis.Known() {
		return diagnosis
	}
	switch {
	case limit <= 0 || limit > borderlineMemory:
	case suspect.Reason == errors.MemoryLimitTooLow || c.status.GetReason() == oomKilled:
		return borderline(limit, "container")
	case suspect.Reason == errors.SandboxGone:
		// A small runtime gets the sandbox up, which is then killed.
		pod, err := evidence.ReadMemory(c.cgroupRoot, podCgroup(linux.CgroupsPath))
		if !c.failed(err) && pod.Reached && pod.Limit <= borderlineMemory {
			return borderline(pod.Limit, "pod")
		}
	}
	return errors.Diagnosis{}
}

// podCgroup is the parent of a container's cgroup. With systemd that is given
// as a-b.slice:prefix:name, which stands for /a.slice/a-b.slice.
func podCgroup(cgroupsPath string) string {
	slice, _, systemd := strings.Cut(cgroupsPath, ".slice:")
	if !systemd {
		return path.Dir(cgroupsPath)
	}
	dir, parts := "", strings.Split(slice, "-")
	for i := range parts {
		dir += "/" + strings.Join(parts[:i+1], "-") + ".slice"
	}
	return dir
}

func borderline(limit int64, owner string) errors.Diagnosis {
	size := strconv.FormatInt(limit, 10) + " bytes"
	switch {
	case limit%(1<<20) == 0:
		size = strconv.FormatInt(limit>>20, 10) + "Mi"
	case limit%(1<<10) == 0:
		size = strconv.FormatInt(limit>>10, 10) + "Ki"
	}
	return finding.Of(errors.MemoryLimitTooLow,
		fmt.Sprintf("The %s's memory limit is %s, and the runtime ran out of it before any program had started.", owner, size),
		"Raise resources.limits.memory: the runtime alone needs several Mi.")
}
