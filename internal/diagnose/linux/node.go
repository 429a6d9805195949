// Package linux holds the checks of a Linux node.
package linux

import (
	"context"
	"fmt"
	"runtime"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/containerd"
	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/pkg/errors"
)

// Node is where the checks look.
type Node struct {
	client     *containerd.Client
	nodeArch   string
	cgroupRoot string
}

// New makes the Node that this process runs on.
func New(client *containerd.Client) *Node {
	return &Node{client: client, nodeArch: runtime.GOARCH, cgroupRoot: evidence.CgroupRoot}
}

// Diagnose makes the checks of a failure's stage.
func (d *Node) Diagnose(ctx context.Context, f evidence.Failure, suspect errors.Suspect) (errors.Diagnosis, error) {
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

// Status asks containerd.
func (d *Node) Status(ctx context.Context, containerID string) (*cri.ContainerStatus, error) {
	reply, err := d.client.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: containerID})
	if err != nil {
		return nil, fmt.Errorf("ask containerd for the container's status: %w", err)
	}
	return reply.GetStatus(), nil
}
