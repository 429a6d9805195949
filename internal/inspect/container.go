// Package inspect reads evidence from the node: a container's OCI spec, its
// files, its log and its cgroup. Images and logs are untrusted, so it mounts
// nothing, executes nothing, opens only regular files and bounds every read.
package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/upstream"
)

// Container is what containerd knows of a created container.
type Container struct {
	Spec *specs.Spec
	// Root reads its files as its process sees them.
	Root func() (*Root, error)
}

// ReadContainer fetches the real OCI spec of a container or sandbox.
func ReadContainer(ctx context.Context, client *upstream.Client, id string) (Container, error) {
	record, err := client.Container(ctx, id)
	if err != nil {
		return Container{}, err
	}
	spec := new(specs.Spec)
	if err := json.Unmarshal(record.GetSpec().GetValue(), spec); err != nil {
		return Container{}, fmt.Errorf("read OCI spec: %w", err)
	}
	if spec.Process == nil {
		return Container{}, errors.New("read OCI spec: it has no process")
	}
	return Container{Spec: spec, Root: func() (*Root, error) {
		mounts, err := client.RootMounts(ctx, record)
		if err != nil {
			return nil, err
		}
		return NewRoot(mounts, spec)
	}}, nil
}

// WroteTerminationMessage reports whether the program left its own last words.
func WroteTerminationMessage(status *cri.ContainerStatus) bool {
	path := status.GetAnnotations()["io.kubernetes.container.terminationMessagePath"]
	for _, mount := range status.GetMounts() {
		if mount.GetContainerPath() == path {
			info, err := os.Lstat(mount.GetHostPath())
			return err == nil && info.Mode().IsRegular() && info.Size() > 0
		}
	}
	return false
}
