// Package fakeruntime is a CRI runtime in memory, for faults and sizes that a
// real containerd cannot be made to show.
package fakeruntime

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const settings = `{"containerd":{"defaultRuntimeName":"runc","runtimes":{
	"runc":{"runtimeType":"io.containerd.runc.v2"},
	"kata":{"runtimeType":"io.containerd.kata.v2"},
	"lcow":{"runtimeType":"io.containerd.lcow.v2"}}}}`

// Before runs ahead of a unary call, and fails it by returning an error.
type Before func(ctx context.Context, request proto.Message) error

// Runtime has the handlers runc, kata and lcow. Its CRI methods are locked only when called through Server.
type Runtime struct {
	cri.UnimplementedRuntimeServiceServer
	cri.UnimplementedImageServiceServer

	// Events are sent on to a client of GetContainerEvents.
	Events chan *cri.ContainerEventResponse

	mu         sync.Mutex
	made       int
	before     map[string]Before
	sandboxes  map[string]*cri.PodSandbox
	containers map[string]*container
}

type container struct {
	listed *cri.Container
	status *cri.ContainerStatus
}

// New makes an empty runtime.
func New() *Runtime {
	return &Runtime{
		Events: make(chan *cri.ContainerEventResponse), before: map[string]Before{},
		sandboxes: map[string]*cri.PodSandbox{}, containers: map[string]*container{},
	}
}

// Server serves the runtime, with containerd's limits on size.
func (r *Runtime) Server() *grpc.Server {
	const limit = 16 << 20
	server := grpc.NewServer(grpc.MaxRecvMsgSize(limit), grpc.MaxSendMsgSize(limit), grpc.UnaryInterceptor(r.intercept))
	cri.RegisterRuntimeServiceServer(server, r)
	cri.RegisterImageServiceServer(server, r)
	return server
}

// On sets, or with nil clears, what runs ahead of a method such as "RunPodSandbox".
func (r *Runtime) On(method string, before Before) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.before[method] = before
}

// Exit ends a container.
func (r *Runtime) Exit(id string, code int32, reason, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setState(id, cri.ContainerState_CONTAINER_EXITED)
	ended := r.containers[id].status
	ended.ExitCode, ended.Reason, ended.Message = code, reason, message
}

// Lose removes a sandbox without a call, as if another client had.
func (r *Runtime) Lose(sandboxID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removeSandbox(sandboxID)
}

func (r *Runtime) removeSandbox(sandboxID string) {
	delete(r.sandboxes, sandboxID)
	maps.DeleteFunc(r.containers, func(_ string, c *container) bool { return c.listed.GetPodSandboxId() == sandboxID })
}

// setState copies, because earlier replies may still be being encoded.
func (r *Runtime) setState(id string, state cri.ContainerState) {
	changed := &container{proto.CloneOf(r.containers[id].listed), proto.CloneOf(r.containers[id].status)}
	changed.listed.State, changed.status.State = state, state
	if state == cri.ContainerState_CONTAINER_RUNNING {
		changed.status.StartedAt = time.Now().UnixNano()
	}
	r.containers[id] = changed
}

// intercept lets one method at a time at the maps.
func (r *Runtime) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	r.mu.Lock()
	before := r.before[path.Base(info.FullMethod)]
	r.mu.Unlock()
	if message, ok := request.(proto.Message); ok && before != nil {
		if err := before(ctx, message); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return handle(ctx, request)
}

func (r *Runtime) newID() string {
	r.made++
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, r.made)))
}

var errNotFound = status.Error(codes.NotFound, "not found")

// Version names the runtime.
func (*Runtime) Version(context.Context, *cri.VersionRequest) (*cri.VersionResponse, error) {
	return &cri.VersionResponse{Version: "0.1.0", RuntimeName: "fake", RuntimeVersion: "v1", RuntimeApiVersion: "v1"}, nil
}

// Status gives the configuration as containerd does.
func (*Runtime) Status(context.Context, *cri.StatusRequest) (*cri.StatusResponse, error) {
	return &cri.StatusResponse{Info: map[string]string{"config": settings}}, nil
}

// RunPodSandbox adds a ready sandbox.
func (r *Runtime) RunPodSandbox(_ context.Context, request *cri.RunPodSandboxRequest) (*cri.RunPodSandboxResponse, error) {
	config, id := request.GetConfig(), r.newID()
	r.sandboxes[id] = &cri.PodSandbox{
		Id: id, Metadata: config.GetMetadata(), CreatedAt: time.Now().UnixNano(),
		Labels: config.GetLabels(), Annotations: config.GetAnnotations(), RuntimeHandler: request.GetRuntimeHandler(),
	}
	return &cri.RunPodSandboxResponse{PodSandboxId: id}, nil
}

// StopPodSandbox makes a sandbox not ready.
func (r *Runtime) StopPodSandbox(_ context.Context, request *cri.StopPodSandboxRequest) (*cri.StopPodSandboxResponse, error) {
	if sandbox, ok := r.sandboxes[request.GetPodSandboxId()]; ok {
		sandbox = proto.CloneOf(sandbox)
		sandbox.State = cri.PodSandboxState_SANDBOX_NOTREADY
		r.sandboxes[sandbox.GetId()] = sandbox
	}
	return &cri.StopPodSandboxResponse{}, nil
}

// RemovePodSandbox removes a sandbox with its containers.
func (r *Runtime) RemovePodSandbox(_ context.Context, request *cri.RemovePodSandboxRequest) (*cri.RemovePodSandboxResponse, error) {
	r.removeSandbox(request.GetPodSandboxId())
	return &cri.RemovePodSandboxResponse{}, nil
}

// PodSandboxStatus takes a prefix too. The network namespace is /netns/ID.
func (r *Runtime) PodSandboxStatus(_ context.Context, request *cri.PodSandboxStatusRequest) (*cri.PodSandboxStatusResponse, error) {
	for id, sandbox := range r.sandboxes {
		if request.GetPodSandboxId() == "" || !strings.HasPrefix(id, request.GetPodSandboxId()) {
			continue
		}
		return &cri.PodSandboxStatusResponse{
			Status: &cri.PodSandboxStatus{
				Id: id, Metadata: sandbox.GetMetadata(), State: sandbox.GetState(), CreatedAt: sandbox.GetCreatedAt(),
				Labels: sandbox.GetLabels(), Annotations: sandbox.GetAnnotations(), RuntimeHandler: sandbox.GetRuntimeHandler(),
			},
			Info: map[string]string{"info": `{"runtimeSpec":{"linux":{"namespaces":[{"type":"network","path":"/netns/` + id + `"}]}}}`},
		}, nil
	}
	return nil, errNotFound
}

// ListPodSandbox filters by id and labels.
func (r *Runtime) ListPodSandbox(_ context.Context, request *cri.ListPodSandboxRequest) (*cri.ListPodSandboxResponse, error) {
	reply, filter := &cri.ListPodSandboxResponse{}, request.GetFilter()
	for id, sandbox := range r.sandboxes {
		if strings.HasPrefix(id, filter.GetId()) && selects(filter.GetLabelSelector(), sandbox.GetLabels()) {
			reply.Items = append(reply.Items, sandbox)
		}
	}
	return reply, nil
}

// StreamPodSandboxes sends one sandbox a batch.
func (r *Runtime) StreamPodSandboxes(request *cri.StreamPodSandboxesRequest, stream grpc.ServerStreamingServer[cri.StreamPodSandboxesResponse]) error {
	r.mu.Lock()
	all, err := r.ListPodSandbox(stream.Context(), &cri.ListPodSandboxRequest{Filter: request.GetFilter()})
	r.mu.Unlock()
	for i := 0; err == nil && i < len(all.GetItems()); i++ {
		err = stream.Send(&cri.StreamPodSandboxesResponse{PodSandboxes: all.GetItems()[i : i+1]})
	}
	return err
}

// CreateContainer adds a container to a sandbox that exists.
func (r *Runtime) CreateContainer(_ context.Context, request *cri.CreateContainerRequest) (*cri.CreateContainerResponse, error) {
	if r.sandboxes[request.GetPodSandboxId()] == nil {
		return nil, errNotFound
	}
	config, id, now := request.GetConfig(), r.newID(), time.Now().UnixNano()
	r.containers[id] = &container{
		listed: &cri.Container{
			Id: id, PodSandboxId: request.GetPodSandboxId(), Metadata: config.GetMetadata(), CreatedAt: now,
			Image: config.GetImage(), Labels: config.GetLabels(), Annotations: config.GetAnnotations(),
		},
		status: &cri.ContainerStatus{
			Id: id, Metadata: config.GetMetadata(), CreatedAt: now, LogPath: path.Join(request.GetSandboxConfig().GetLogDirectory(), config.GetLogPath()),
			Image: config.GetImage(), Labels: config.GetLabels(), Annotations: config.GetAnnotations(),
		},
	}
	return &cri.CreateContainerResponse{ContainerId: id}, nil
}

// StartContainer makes a container run.
func (r *Runtime) StartContainer(_ context.Context, request *cri.StartContainerRequest) (*cri.StartContainerResponse, error) {
	if r.containers[request.GetContainerId()] == nil {
		return nil, errNotFound
	}
	r.setState(request.GetContainerId(), cri.ContainerState_CONTAINER_RUNNING)
	return &cri.StartContainerResponse{}, nil
}

// StopContainer leaves the container's end to Exit.
func (*Runtime) StopContainer(context.Context, *cri.StopContainerRequest) (*cri.StopContainerResponse, error) {
	return &cri.StopContainerResponse{}, nil
}

// ExecSync succeeds with no output.
func (*Runtime) ExecSync(context.Context, *cri.ExecSyncRequest) (*cri.ExecSyncResponse, error) {
	return &cri.ExecSyncResponse{}, nil
}

// PullImage gives every image the same reference.
func (*Runtime) PullImage(context.Context, *cri.PullImageRequest) (*cri.PullImageResponse, error) {
	return &cri.PullImageResponse{ImageRef: "sha256:pulled"}, nil
}

// RemoveContainer forgets a container.
func (r *Runtime) RemoveContainer(_ context.Context, request *cri.RemoveContainerRequest) (*cri.RemoveContainerResponse, error) {
	delete(r.containers, request.GetContainerId())
	return &cri.RemoveContainerResponse{}, nil
}

// ContainerStatus takes a full id.
func (r *Runtime) ContainerStatus(_ context.Context, request *cri.ContainerStatusRequest) (*cri.ContainerStatusResponse, error) {
	if container, ok := r.containers[request.GetContainerId()]; ok {
		return &cri.ContainerStatusResponse{Status: container.status}, nil
	}
	return nil, errNotFound
}

// ListContainers filters by id, sandbox and labels.
func (r *Runtime) ListContainers(_ context.Context, request *cri.ListContainersRequest) (*cri.ListContainersResponse, error) {
	reply, filter := &cri.ListContainersResponse{}, request.GetFilter()
	for id, container := range r.containers {
		if strings.HasPrefix(id, filter.GetId()) && strings.HasPrefix(container.listed.GetPodSandboxId(), filter.GetPodSandboxId()) &&
			selects(filter.GetLabelSelector(), container.listed.GetLabels()) {
			reply.Containers = append(reply.Containers, container.listed)
		}
	}
	return reply, nil
}

// GetContainerEvents sends its headers at once, and then whatever Events gives.
func (r *Runtime) GetContainerEvents(_ *cri.GetEventsRequest, stream grpc.ServerStreamingServer[cri.ContainerEventResponse]) error {
	err := stream.SendHeader(nil)
	for err == nil {
		select {
		case event := <-r.Events:
			err = stream.Send(event)
		case <-stream.Context().Done():
			err = stream.Context().Err()
		}
	}
	return err
}

func selects(selector, labels map[string]string) bool {
	for key, want := range selector {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}
