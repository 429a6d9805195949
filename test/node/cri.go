//go:build linux

package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/test/image"
	"github.com/crishim/crishim/test/kube"
)

// CRI is a client of both CRI services, with helpers that fail the test on any error.
type CRI struct {
	runtimeapi.RuntimeServiceClient
	runtimeapi.ImageServiceClient

	Conn *grpc.ClientConn
	node *Node
}

// Direct connects to containerd.
func (n *Node) Direct() *CRI { return n.Dial(ContainerdSocket) }

// Shimmed connects to the shim.
func (n *Node) Shimmed() *CRI { return n.Dial(ShimSocket) }

// Dial connects to a socket until the test ends.
func (n *Node) Dial(socket string) *CRI {
	n.t.Helper()
	conn, err := dial(socket)
	n.must(err)
	n.t.Cleanup(func() { _ = conn.Close() })
	return &CRI{runtimeapi.NewRuntimeServiceClient(conn), runtimeapi.NewImageServiceClient(conn), conn, n}
}

func dial(socket string) (*grpc.ClientConn, error) {
	const kubeletReceiveLimit = 16 << 20
	return grpc.NewClient("unix://"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(kubeletReceiveLimit)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 2, MaxDelay: 100 * time.Millisecond},
			MinConnectTimeout: 20 * time.Second,
		}))
}

func listening(socket string) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	return conn.Close()
}

func runtimeReady(socket string) error {
	conn, err := dial(socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_, err = runtimeapi.NewRuntimeServiceClient(conn).Status(ctx, &runtimeapi.StatusRequest{})
	return err
}

// SandboxConfig describes a sandbox as the kubelet would, with a new uid.
// Without its Labels it is a sandbox of another client, such as crictl.
func SandboxConfig(name string) *runtimeapi.PodSandboxConfig {
	uid := strings.ToLower(rand.Text())
	logs := fmt.Sprintf("/var/log/pods/default_%s_%s", name, uid)
	_ = os.MkdirAll(logs+"/app", 0o755) // The runtime reports a directory that is missing.
	return &runtimeapi.PodSandboxConfig{
		Metadata:     &runtimeapi.PodSandboxMetadata{Name: name, Namespace: "default", Uid: uid},
		Hostname:     "pod",
		LogDirectory: logs,
		Labels:       map[string]string{"io.kubernetes.pod.name": name, "io.kubernetes.pod.namespace": "default", "io.kubernetes.pod.uid": uid},
		Annotations:  map[string]string{},
		Linux: &runtimeapi.LinuxPodSandboxConfig{
			Sysctls:         map[string]string{},
			SecurityContext: &runtimeapi.LinuxSandboxSecurityContext{NamespaceOptions: ownPIDNamespace()},
		},
	}
}

// ContainerConfig describes a container of image.Box in a sandbox. Without a command it sleeps.
func ContainerConfig(sandbox *runtimeapi.PodSandboxConfig, name string, command ...string) *runtimeapi.ContainerConfig {
	_ = os.MkdirAll(sandbox.GetLogDirectory()+"/"+name, 0o755) // As in SandboxConfig.
	labels := map[string]string{"io.kubernetes.container.name": name}
	for key, value := range sandbox.GetLabels() {
		labels[key] = value
	}
	return &runtimeapi.ContainerConfig{
		Metadata:    &runtimeapi.ContainerMetadata{Name: name},
		Image:       &runtimeapi.ImageSpec{Image: image.Box, UserSpecifiedImage: image.Box},
		Command:     command,
		LogPath:     name + "/0.log",
		Labels:      labels,
		Annotations: map[string]string{"io.kubernetes.container.restartCount": "0"},
		Linux: &runtimeapi.LinuxContainerConfig{
			Resources:       &runtimeapi.LinuxContainerResources{},
			SecurityContext: &runtimeapi.LinuxContainerSecurityContext{NamespaceOptions: ownPIDNamespace()},
		},
	}
}

func ownPIDNamespace() *runtimeapi.NamespaceOption {
	return &runtimeapi.NamespaceOption{Pid: runtimeapi.NamespaceMode_CONTAINER}
}

// call makes a CRI call that must succeed.
func call[Request, Reply any](c *CRI, method func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request) Reply {
	c.node.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), kube.Patience)
	defer cancel()
	reply, err := method(ctx, request)
	if err != nil {
		c.node.t.Fatalf("%T: %v", request, err)
	}
	return reply
}

// Pull pulls an image from the node's registry.
func (c *CRI) Pull(ref string) {
	c.node.t.Helper()
	call(c, c.PullImage, &runtimeapi.PullImageRequest{Image: &runtimeapi.ImageSpec{Image: ref}})
}

// Sandbox runs a sandbox and returns its id. It is removed when the test ends.
func (c *CRI) Sandbox(config *runtimeapi.PodSandboxConfig) string {
	c.node.t.Helper()
	id := call(c, c.RunPodSandbox, &runtimeapi.RunPodSandboxRequest{Config: config}).GetPodSandboxId()
	c.node.t.Cleanup(func() {
		// The test may have left a daemon stopped, and then the sandbox goes with the node.
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		_, _ = c.RemovePodSandbox(ctx, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id})
	})
	return id
}

// Remove stops and removes a sandbox with its containers.
func (c *CRI) Remove(sandboxID string) {
	c.node.t.Helper()
	call(c, c.StopPodSandbox, &runtimeapi.StopPodSandboxRequest{PodSandboxId: sandboxID})
	call(c, c.RemovePodSandbox, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: sandboxID})
}

// Create creates a container and returns its id.
func (c *CRI) Create(sandboxID string, sandbox *runtimeapi.PodSandboxConfig, config *runtimeapi.ContainerConfig) string {
	c.node.t.Helper()
	request := &runtimeapi.CreateContainerRequest{PodSandboxId: sandboxID, SandboxConfig: sandbox, Config: config}
	return call(c, c.CreateContainer, request).GetContainerId()
}

// Start creates and starts a container, and returns its id.
func (c *CRI) Start(sandboxID string, sandbox *runtimeapi.PodSandboxConfig, config *runtimeapi.ContainerConfig) string {
	c.node.t.Helper()
	id := c.Create(sandboxID, sandbox, config)
	call(c, c.StartContainer, &runtimeapi.StartContainerRequest{ContainerId: id})
	return id
}

// WaitExited waits until a container has exited, and returns the first status that says so.
func (c *CRI) WaitExited(id string) *runtimeapi.ContainerStatus {
	c.node.t.Helper()
	var status *runtimeapi.ContainerStatus
	kube.Eventually(c.node.t, "container "+id+" to exit", func() error {
		status = call(c, c.ContainerStatus, &runtimeapi.ContainerStatusRequest{ContainerId: id}).GetStatus()
		if status.GetState() != runtimeapi.ContainerState_CONTAINER_EXITED {
			return fmt.Errorf("it is %s", status.GetState())
		}
		return nil
	})
	return status
}

// Output runs a command in a container, and returns its standard output. The command must exit 0.
func (c *CRI) Output(id string, command ...string) string {
	c.node.t.Helper()
	reply := call(c, c.ExecSync, &runtimeapi.ExecSyncRequest{ContainerId: id, Cmd: command})
	if reply.GetExitCode() != 0 {
		c.node.t.Fatalf("%q exited %d: %s", command, reply.GetExitCode(), reply.GetStderr())
	}
	return string(reply.GetStdout())
}

// Sandboxes lists the sandboxes of the pod with a uid, or of all pods if it is empty.
func (c *CRI) Sandboxes(uid string) []*runtimeapi.PodSandbox {
	c.node.t.Helper()
	filter := &runtimeapi.PodSandboxFilter{LabelSelector: podSelector(uid)}
	return call(c, c.ListPodSandbox, &runtimeapi.ListPodSandboxRequest{Filter: filter}).GetItems()
}

// Containers lists the containers of the pod with a uid, or of all pods if it is empty.
func (c *CRI) Containers(uid string) []*runtimeapi.Container {
	c.node.t.Helper()
	filter := &runtimeapi.ContainerFilter{LabelSelector: podSelector(uid)}
	return call(c, c.ListContainers, &runtimeapi.ListContainersRequest{Filter: filter}).GetContainers()
}

func podSelector(uid string) map[string]string {
	if uid == "" {
		return nil
	}
	return map[string]string{"io.kubernetes.pod.uid": uid}
}
