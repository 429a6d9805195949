//go:build windows && wine

package windows

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	containers "github.com/containerd/containerd/api/services/containers/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/sysctl/kernel"
	"github.com/crishim/crishim/test/fakeruntime"
)

const (
	matchingImage = "example.test/servercore:matching"
	oldImage      = "example.test/servercore:ltsc2019"
	pauseImage    = "example.test/pause:3"
	// oldPause, while it exists, makes the pause image one of another build.
	oldPause = `C:\k\old-pause`
	// baseSpecLabel stands for a base runtime spec: its value is the container's OCI spec.
	baseSpecLabel = "test/spec"

	mismatch = "failed to create containerd task: failed to create shim task: hcs::CreateComputeSystem %s: " +
		"The container operating system does not match the host operating system.: unknown"
)

// strictRuntime refuses Linux options, as Windows runtimes once did, and words
// its failures as containerd and hcsshim do.
type strictRuntime struct {
	*fakeruntime.Runtime
	configs map[string]*cri.ContainerConfig
	specs   map[string][]byte
}

func newRuntimeServer() *grpc.Server {
	var one sync.Mutex
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		one.Lock()
		defer one.Unlock()
		return handle(ctx, request)
	}))
	r := &strictRuntime{fakeruntime.New(), map[string]*cri.ContainerConfig{}, map[string][]byte{}}
	cri.RegisterRuntimeServiceServer(server, r)
	cri.RegisterImageServiceServer(server, images{})
	containers.RegisterContainersServer(server, specStore{specs: r.specs})
	return server
}

var errLinuxOptions = errors.New("the request has Linux security options, which Windows does not support")

// checkSandbox allows what every kubelet sends: namespace options and the default seccomp profile.
func checkSandbox(config *cri.PodSandboxConfig) error {
	security := &cri.LinuxSandboxSecurityContext{}
	proto.Merge(security, config.GetLinux().GetSecurityContext())
	security.NamespaceOptions = nil
	if security.GetSeccomp().GetProfileType() == cri.SecurityProfile_RuntimeDefault {
		security.Seccomp = nil
	}
	if proto.Size(security) > 0 || len(config.GetLinux().GetSysctls()) > 0 {
		return errLinuxOptions
	}
	return nil
}

func (r *strictRuntime) RunPodSandbox(ctx context.Context, request *cri.RunPodSandboxRequest) (*cri.RunPodSandboxResponse, error) {
	if err := checkSandbox(request.GetConfig()); err != nil {
		return nil, err
	}
	if buildOf(pauseImage) != kernel.WindowsBuild() {
		return nil, fmt.Errorf(mismatch, "0123456789abcdef0123456789abcdef")
	}
	return r.Runtime.RunPodSandbox(ctx, request)
}

func (r *strictRuntime) CreateContainer(ctx context.Context, request *cri.CreateContainerRequest) (*cri.CreateContainerResponse, error) {
	config := request.GetConfig()
	if config.GetLinux() != nil || checkSandbox(request.GetSandboxConfig()) != nil {
		return nil, errLinuxOptions
	}
	if config.GetWindows().GetSecurityContext().GetHostProcess() != request.GetSandboxConfig().GetWindows().GetSecurityContext().GetHostProcess() {
		return nil, errors.New("failed to generate container spec: pod spec and all containers inside must have the HostProcess field set to be valid")
	}
	reply, err := r.Runtime.CreateContainer(ctx, request)
	if err == nil {
		r.configs[reply.GetContainerId()] = config
		r.specs[reply.GetContainerId()] = []byte(`{"windows":{}}`)
		if spec, ok := config.GetLabels()[baseSpecLabel]; ok {
			r.specs[reply.GetContainerId()] = []byte(spec)
		}
	}
	return reply, err
}

func (r *strictRuntime) StartContainer(ctx context.Context, request *cri.StartContainerRequest) (*cri.StartContainerResponse, error) {
	id := request.GetContainerId()
	var spec struct{ Linux *struct{} }
	err := json.Unmarshal(r.specs[id], &spec)
	switch {
	case err != nil:
		return nil, err
	case spec.Linux != nil:
		err = errors.New("failed to create containerd task: LCOW is not supported under process isolation")
	case buildOf(r.configs[id].GetImage().GetImage()) != kernel.WindowsBuild():
		err = fmt.Errorf(mismatch, id)
	default:
		return r.Runtime.StartContainer(ctx, request)
	}
	r.Exit(id, 128, "StartError", err.Error())
	return nil, err
}

func (r *strictRuntime) ContainerStatus(ctx context.Context, request *cri.ContainerStatusRequest) (*cri.ContainerStatusResponse, error) {
	reply, err := r.Runtime.ContainerStatus(ctx, request)
	if err != nil || !request.GetVerbose() {
		return reply, err
	}
	id := request.GetContainerId()
	info, err := json.Marshal(map[string]any{"config": r.configs[id], "runtimeSpec": json.RawMessage(r.specs[id])})
	reply.Info = map[string]string{"info": string(info)}
	return reply, err
}

func buildOf(image string) int {
	if _, err := os.Stat(oldPause); image == oldImage || image == pauseImage && err == nil {
		return 17763
	}
	return kernel.WindowsBuild()
}

type images struct {
	cri.UnimplementedImageServiceServer
}

func (images) ImageStatus(_ context.Context, request *cri.ImageStatusRequest) (*cri.ImageStatusResponse, error) {
	info := fmt.Sprintf(`{"imageSpec":{"os":"windows","os.version":"10.0.%d.1"}}`, buildOf(request.GetImage().GetImage()))
	return &cri.ImageStatusResponse{Image: &cri.Image{}, Info: map[string]string{"info": info}}, nil
}

func (images) ListImages(context.Context, *cri.ListImagesRequest) (*cri.ListImagesResponse, error) {
	return &cri.ListImagesResponse{Images: []*cri.Image{{RepoTags: []string{oldImage}}, {RepoTags: []string{pauseImage}, Pinned: true}}}, nil
}

type specStore struct {
	containers.UnimplementedContainersServer
	specs map[string][]byte
}

func (s specStore) Get(_ context.Context, request *containers.GetContainerRequest) (*containers.GetContainerResponse, error) {
	return &containers.GetContainerResponse{Container: &containers.Container{ID: request.GetID(), Spec: &anypb.Any{Value: s.specs[request.GetID()]}}}, nil
}

func (s specStore) Update(_ context.Context, request *containers.UpdateContainerRequest) (*containers.UpdateContainerResponse, error) {
	s.specs[request.GetContainer().GetID()] = request.GetContainer().GetSpec().GetValue()
	return &containers.UpdateContainerResponse{}, nil
}

// ExecSync takes a directory for its command. It notes there that it has begun,
// waits for a file "go", and notes whether it was cancelled before that.
func (*strictRuntime) ExecSync(ctx context.Context, request *cri.ExecSyncRequest) (*cri.ExecSyncResponse, error) {
	dir := request.GetCmd()[0]
	began := os.WriteFile(dir+`\began`, []byte("yes"), 0o600)
	waited := eventually(fileHolds(dir+`\go`, "yes"))
	return &cri.ExecSyncResponse{}, errors.Join(began, waited, os.WriteFile(dir+`\ended`, fmt.Append(nil, "cancelled: ", ctx.Err() != nil), 0o600))
}
