// Package diagnose names the one cause of a failed start. A rule of pkg/errors
// suggests a suspect, and evidence from the node confirms it.
package diagnose

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/upstream"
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
}

// Diagnoser explains failures on one node. It is safe for concurrent use.
type Diagnoser struct {
	client *upstream.Client
	nodeOS string
}

// New makes a Diagnoser for a node whose OS is "linux" or "windows".
func New(client *upstream.Client, nodeOS string) *Diagnoser {
	return &Diagnoser{client: client, nodeOS: nodeOS}
}

// Diagnose explains a failure. A result that is not Known has nothing to say.
// An error means that evidence could not be read, and may come with a weaker
// diagnosis.
func (d *Diagnoser) Diagnose(ctx context.Context, f Failure) (errors.Diagnosis, error) {
	suspect := errors.Explain(f.Text)
	if d.nodeOS == "windows" {
		return d.diagnoseWindows(ctx, f, suspect)
	}
	return withoutEvidence(suspect), nil
}

// Examine looks at a container in any state, also at one that is still running.
func (d *Diagnoser) Examine(ctx context.Context, containerID string) (errors.Diagnosis, error) {
	status, err := d.client.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: containerID})
	if err != nil {
		return errors.Diagnosis{}, err
	}
	return d.Diagnose(ctx, Failure{Stage: errors.StageStart, Text: status.GetStatus().GetMessage(), ContainerID: containerID})
}

// withoutEvidence is what may be said on the text alone. That never blames the pod.
func withoutEvidence(suspect errors.Suspect) errors.Diagnosis {
	usual, _ := errors.Lookup(suspect.Reason)
	if !suspect.Known() || suspect.Class == errors.ClassSpec || usual.Class == errors.ClassSpec && suspect.Class == errors.ClassTransient {
		return errors.Diagnosis{}
	}
	return suspect.Diagnosis
}
