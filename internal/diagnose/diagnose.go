// Package diagnose names the one cause of a failed start. A rule of pkg/errors
// suggests a suspect, and evidence from the node confirms it.
package diagnose

import (
	"context"
	"fmt"
	"runtime"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/containerd"
	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/pkg/errors"
)

// Failure is one failed step of a pod's start.
type Failure struct {
	Stage errors.Stage
	// Text is the runtime's error; empty for StageExit.
	Text string
	// Sandbox is set for StageSandbox and StageCreate, and may be for StagePull.
	Sandbox *cri.PodSandboxConfig
	// Handler is set for StageSandbox.
	Handler string
	// SandboxID and Container are set for StageCreate.
	SandboxID string
	Container *cri.ContainerConfig
	// ContainerID is set for StageStart and StageExit.
	ContainerID string
	// Image is set for StagePull.
	Image string
	// FailedExec may be set for StageExit.
	FailedExec *Exec
}

// Exec is a container's latest ExecSync, a hook or a probe, which failed. It is
// forgotten when the same command succeeds.
type Exec struct {
	Command []string
	// Error is the runtime's text for a command that it could not run to its end.
	Error    string
	ExitCode int32
	// Output is the end of the command's standard error, or else of its standard output.
	Output []byte
	// Timeout is in seconds. The kubelet sets one for a probe, and none for a postStart hook.
	Timeout int64
	// EndedAt is in nanoseconds since 1970.
	EndedAt int64
}

// Wanted reports whether a container's end may have a cause to look for. It
// reads nothing, so the ends of healthy containers cost nothing.
func Wanted(status *cri.ContainerStatus, _ *Exec) bool {
	return status.GetState() == cri.ContainerState_CONTAINER_EXITED && status.GetExitCode() != 0 &&
		status.GetReason() != oomKilled && !WasStopped(status.GetExitCode())
}

// Diagnoser explains failures on one node. It is safe for concurrent use.
type Diagnoser struct {
	client     *containerd.Client
	nodeOS     string
	nodeArch   string
	cgroupRoot string
}

// New makes a Diagnoser for a node whose OS is "linux" or "windows".
func New(client *containerd.Client, nodeOS string) *Diagnoser {
	return &Diagnoser{client: client, nodeOS: nodeOS, nodeArch: runtime.GOARCH, cgroupRoot: evidence.CgroupRoot}
}

// Diagnose explains a failure. A result that is not Known has nothing to say.
// An error means that evidence could not be read, and may come with a weaker
// diagnosis. A read from a volume whose server is dead does not end with ctx.
func (d *Diagnoser) Diagnose(ctx context.Context, f Failure) (errors.Diagnosis, error) {
	var suspect errors.Suspect
	if f.Text != "" {
		suspect = errors.Explain(f.Text)
	}
	if d.nodeOS == "windows" {
		return d.diagnoseWindows(ctx, f, suspect)
	}
	if f.Stage == errors.StagePull {
		return d.diagnosePull(f, suspect), nil
	}
	proven, err := d.diagnoseLinux(ctx, f, suspect)
	if proven.Known() {
		return proven, err
	}
	return withoutEvidence(suspect), err
}

func (d *Diagnoser) diagnoseLinux(ctx context.Context, f Failure, suspect errors.Suspect) (errors.Diagnosis, error) {
	switch f.Stage {
	case errors.StageSandbox:
		return d.diagnoseSandbox(ctx, f, suspect)
	case errors.StageCreate:
		return d.diagnoseCreate(ctx, f, suspect)
	case errors.StageStart:
		return d.diagnoseStart(ctx, f.ContainerID, suspect, errors.Innermost(f.Text))
	default:
		return d.diagnoseExit(ctx, f.ContainerID)
	}
}

// Examine looks at a container in any state, also at one that is still running.
// It gives up when ctx ends.
func (d *Diagnoser) Examine(ctx context.Context, containerID string) (errors.Diagnosis, error) {
	var (
		diagnosis errors.Diagnosis
		err       error
		done      = make(chan struct{})
	)
	go func() {
		defer close(done)
		diagnosis, err = d.examine(ctx, containerID)
	}()
	select {
	case <-done:
		return diagnosis, err
	case <-ctx.Done():
		return errors.Diagnosis{}, fmt.Errorf("read evidence: %w", ctx.Err())
	}
}

func (d *Diagnoser) examine(ctx context.Context, containerID string) (errors.Diagnosis, error) {
	status, err := d.status(ctx, containerID)
	if err != nil {
		return errors.Diagnosis{}, err
	}
	exited := status.GetState() == cri.ContainerState_CONTAINER_EXITED
	switch {
	case exited && status.GetStartedAt() == 0:
		return d.Diagnose(ctx, Failure{Stage: errors.StageStart, Text: status.GetMessage(), ContainerID: containerID})
	case exited:
		return d.Diagnose(ctx, Failure{Stage: errors.StageExit, ContainerID: containerID})
	case status.GetState() != cri.ContainerState_CONTAINER_RUNNING || d.nodeOS == "windows":
		return errors.Diagnosis{}, nil
	}
	return d.diagnoseRunning(ctx, status)
}

func (d *Diagnoser) status(ctx context.Context, containerID string) (*cri.ContainerStatus, error) {
	reply, err := d.client.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: containerID})
	if err != nil {
		return nil, fmt.Errorf("ask containerd for the container's status: %w", err)
	}
	return reply.GetStatus(), nil
}

// withoutEvidence is what may be said on the text alone. That never blames the pod.
func withoutEvidence(suspect errors.Suspect) errors.Diagnosis {
	switch {
	case !suspect.Known() || suspect.Class == errors.ClassSpec:
		return errors.Diagnosis{}
	case suspect.Reason == errors.MemoryLimitTooLow:
		return general(errors.ContainerInitDied, suspect.RuntimeSaid)
	}
	return suspect.Diagnosis
}

// general is a reason in the catalogue's words.
func general(reason errors.Reason, said string) errors.Diagnosis {
	entry, _ := errors.Lookup(reason)
	return errors.Diagnosis{Reason: reason, Class: entry.Class, Cause: entry.Meaning, Fix: entry.Fix, RuntimeSaid: said, Advisory: entry.Advisory}
}

// found is a reason with a cause that evidence has shown. An empty fix stands
// for the catalogue's.
func found(reason errors.Reason, cause, fix string) errors.Diagnosis {
	diagnosis := general(reason, "")
	diagnosis.Cause = cause
	if fix != "" {
		diagnosis.Fix = fix
	}
	return diagnosis
}
