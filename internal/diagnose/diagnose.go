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
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/internal/diagnose/linux"
	"github.com/crishim/crishim/internal/diagnose/windows"
	"github.com/crishim/crishim/pkg/errors"
)

// Failure is one failed step of a pod's start.
type Failure = evidence.Failure

// Exec is a hook or a probe that failed.
type Exec = evidence.Exec

// WasStopped reports an exit code that comes from a request to stop.
func WasStopped(exitCode int32) bool { return linux.WasStopped(exitCode) }

// Wanted reports whether a container's end may have a cause to look for. It
// reads nothing, so the ends of healthy containers cost nothing.
func Wanted(status *cri.ContainerStatus, _ *Exec) bool {
	return status.GetState() == cri.ContainerState_CONTAINER_EXITED && status.GetExitCode() != 0 &&
		status.GetReason() != "OOMKilled" && !WasStopped(status.GetExitCode())
}

// Diagnoser explains failures on one node. It is safe for concurrent use.
type Diagnoser struct {
	client   *containerd.Client
	nodeOS   string
	nodeArch string
	linux    *linux.Node
}

// New makes a Diagnoser for a node whose OS is "linux" or "windows".
func New(client *containerd.Client, nodeOS string) *Diagnoser {
	return &Diagnoser{client: client, nodeOS: nodeOS, nodeArch: runtime.GOARCH, linux: linux.New(client)}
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
		return windows.New(d.client).Diagnose(ctx, f, suspect)
	}
	if f.Stage == errors.StagePull {
		return d.diagnosePull(f, suspect), nil
	}
	proven, err := d.linux.Diagnose(ctx, f, suspect)
	if proven.Known() {
		return proven, err
	}
	return finding.WithoutEvidence(suspect), err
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
	status, err := d.linux.Status(ctx, containerID)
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
	return d.linux.DiagnoseRunning(ctx, status)
}
