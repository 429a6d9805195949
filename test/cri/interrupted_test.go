//go:build linux

package cri

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	tasks "github.com/containerd/containerd/api/services/tasks/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/containerd"
	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

// To containerd, a shim that dies is a caller that cancels.
func TestStartsCutShortAtAnyMomentAreDiscarded(t *testing.T) {
	n := node.Runtime(t)
	direct, sandbox := n.Direct(), node.SandboxConfig("unlucky")
	sandboxID := direct.Sandbox(sandbox)
	began := time.Now()
	direct.Start(sandboxID, sandbox, node.ContainerConfig(sandbox, "whole"))
	whole := time.Since(began)

	const steps = 20
	var cutShort []string
	for step := range steps {
		id := direct.Create(sandboxID, sandbox, node.ContainerConfig(sandbox, fmt.Sprint("step-", step)))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(whole*time.Duration(step+1)/steps, cancel)
		_, _ = direct.StartContainer(ctx, &runtimeapi.StartContainerRequest{ContainerId: id})
		cancel()
		// The cancellation may come before the call, or too late.
		kube.Eventually(t, "the start to end", func() error {
			_, _ = direct.StartContainer(t.Context(), &runtimeapi.StartContainerRequest{ContainerId: id})
			reply, err := direct.ContainerStatus(t.Context(), &runtimeapi.ContainerStatusRequest{ContainerId: id})
			switch reply.GetStatus().GetState() {
			case runtimeapi.ContainerState_CONTAINER_CREATED:
				return errors.Join(errors.New("it is still starting"), err)
			case runtimeapi.ContainerState_CONTAINER_EXITED:
				t.Log(reply.GetStatus().GetMessage())
				cutShort = append(cutShort, id)
			default:
			}
			return nil
		})
	}
	if len(cutShort) == 0 {
		t.Fatal("no start was cut short")
	}
	leaveTask(t, direct, cutShort[0])

	n.Shim.Start()
	for _, client := range []*node.CRI{n.Shimmed(), direct} {
		for _, id := range cutShort {
			if reply, err := client.ContainerStatus(t.Context(), &runtimeapi.ContainerStatusRequest{ContainerId: id}); status.Code(err) != codes.NotFound {
				t.Errorf("still there: %v, %v", reply.GetStatus(), err)
			}
		}
	}
}

// leaveTask does on purpose what containerd does when cancelled at one rare moment.
func leaveTask(t *testing.T, direct *node.CRI, id string) {
	t.Helper()
	client := containerd.New(direct.Conn)
	kube.Eventually(t, "a task that never starts", func() error {
		container, containerErr := client.Container(t.Context(), id)
		root, rootErr := client.RootMounts(t.Context(), container)
		_, err := tasks.NewTasksClient(direct.Conn).Create(containerd.InCRINamespace(t.Context()), &tasks.CreateTaskRequest{ContainerID: id, Rootfs: root})
		if status.Code(err) == codes.AlreadyExists {
			return nil
		}
		return errors.Join(containerErr, rootErr, err)
	})
}
