// Package singleton lets only one pod of a name run on the node at a time.
//
// It keeps no records: containerd's own lists say who holds a name, so the
// answer is the same after a restart of the shim.
package singleton

import (
	"context"
	"fmt"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	crierrors "github.com/crishim/crishim/pkg/errors"
)

// Annotation on a pod holds the name that it wants for itself.
const Annotation = "crishim/singleton"

// startWindow is how long a created container keeps its place. The kubelet
// starts one at once or, after its own two-minute timeout, never.
const startWindow = 2 * time.Minute

// Name is a singleton's name within its namespace.
type Name struct{ Namespace, Value string }

// Claim is one pod's wish to run under a name.
type Claim struct {
	Name   Name
	PodUID string
	// CreatedAt is set for a container that is about to start. It goes before
	// those that were created later.
	CreatedAt int64
}

// ClaimOf reads a sandbox's claim, if it makes one.
func ClaimOf(metadata *cri.PodSandboxMetadata, annotations map[string]string) (Claim, bool) {
	value := annotations[Annotation]
	return Claim{Name: Name{metadata.GetNamespace(), value}, PodUID: metadata.GetUid()}, value != ""
}

// Holder describes the other pod that has the name. The diagnosis is not Known
// if there is none.
func Holder(ctx context.Context, runtime cri.RuntimeServiceClient, claim Claim) (crierrors.Diagnosis, error) {
	sandboxes, err := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return crierrors.Diagnosis{}, err
	}
	for _, sandbox := range sandboxes.GetItems() {
		rival, claims := ClaimOf(sandbox.GetMetadata(), sandbox.GetAnnotations())
		if !claims || rival.Name != claim.Name || rival.PodUID == claim.PodUID {
			continue
		}
		containers, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{PodSandboxId: sandbox.GetId()}})
		if err != nil {
			return crierrors.Diagnosis{}, err
		}
		for _, container := range containers.GetContainers() {
			if holds(sandbox, container, claim) {
				return heldBy(sandbox.GetMetadata(), container.GetMetadata().GetName(), claim.Name), nil
			}
		}
	}
	return crierrors.Diagnosis{}, nil
}

func holds(sandbox *cri.PodSandbox, container *cri.Container, against Claim) bool {
	if container.GetState() != cri.ContainerState_CONTAINER_CREATED {
		// A container in an unknown state may well be running.
		return container.GetState() != cri.ContainerState_CONTAINER_EXITED
	}
	return sandbox.GetState() == cri.PodSandboxState_SANDBOX_READY &&
		time.Since(time.Unix(0, container.GetCreatedAt())).Abs() < startWindow &&
		(against.CreatedAt == 0 || container.GetCreatedAt() < against.CreatedAt)
}

func heldBy(pod *cri.PodSandboxMetadata, container string, name Name) crierrors.Diagnosis {
	return crierrors.Diagnosis{
		Reason: crierrors.SingletonHeld,
		Class:  crierrors.ClassTransient,
		Cause: fmt.Sprintf("pod %s/%s (container %s) is active on this node with the same annotation %s: %q.",
			pod.GetNamespace(), pod.GetName(), container, Annotation, name.Value),
		Fix: "This pod starts by itself once that pod's containers have stopped.",
	}
}
