package shim

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/diagnose"
	"github.com/crishim/crishim/internal/shim/singleton"
	"github.com/crishim/crishim/internal/store/standin"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/proxy"
)

func (s *Shim) createContainer(ctx context.Context, encoded []byte, forward proxy.Forward) (proxy.Message, error) {
	request := &cri.CreateContainerRequest{}
	if !s.decode(encoded, request) {
		return forward(ctx, encoded)
	}
	config := request.GetSandboxConfig()
	who := s.sandboxSubject(config)
	who.container, who.sandboxID = request.GetConfig().GetMetadata().GetName(), request.GetPodSandboxId()
	if sandbox, ok := s.findSandbox(ctx, who.sandboxID); ok {
		return s.createInStandIn(ctx, who, request, sandbox)
	}
	if len(config.GetLinux().GetSysctls()) > 0 {
		// containerd has its own words for a sandbox that does not exist.
		if err := s.completeSysctls(ctx, who.sandboxID); err != nil && status.Code(err) != codes.NotFound {
			return proxy.Message{}, err
		}
	}
	if s.discardPredecessor(ctx, who, request.GetConfig().GetMetadata().GetAttempt()) {
		return proxy.Message{}, errPredecessorDiscarded
	}
	if who.exempt() {
		return forward(ctx, encoded)
	}
	claim, claims := singleton.ClaimOf(config.GetMetadata(), config.GetAnnotations())
	if claims {
		leave, err := s.awaitTurn(ctx, who, claim)
		if err != nil {
			return proxy.Message{}, err
		}
		defer leave()
	}
	reply, failure := s.makeContainer(ctx, who, request, encoded, forward)
	if failure != nil {
		return s.conclude(who, failure,
			func() (proxy.Message, error) { return s.standInContainer(ctx, request, failure.diagnosis) },
			func() (proxy.Message, error) { return forward(ctx, encoded) })
	}
	if !claims {
		s.unclaimed.add(idIn(reply.Bytes()))
	}
	return reply, nil
}

// makeContainer fits a request, has containerd create it, and explains a failure.
func (s *Shim) makeContainer(ctx context.Context, who subject, request *cri.CreateContainerRequest, encoded []byte, forward proxy.Forward) (proxy.Message, *failure) {
	target := s.containerTarget(ctx, who)
	encoded, refused := s.fitContainer(who, target, request, encoded)
	if refused != nil {
		return proxy.Message{}, refused
	}
	reply, err := s.attempt(ctx, who, encoded, forward)
	if err != nil {
		return reply, s.failed(ctx, who, err, func(text string) crierrors.Diagnosis {
			diagnosis, _ := s.diagnose(ctx, diagnose.Failure{
				Stage: crierrors.StageCreate, Text: text,
				Sandbox: request.GetSandboxConfig(), SandboxID: who.sandboxID, Container: request.GetConfig(),
			})
			return diagnosis
		})
	}
	id := idIn(reply.Bytes())
	if refused := s.fitSpec(ctx, who, target, request.GetSandboxConfig(), id); refused != nil {
		return proxy.Message{}, refused
	}
	s.succeeded(who, func() int64 {
		made, _ := s.Upstream.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: id})
		return made.GetStatus().GetCreatedAt()
	})
	return reply, nil
}

func (s *Shim) standInContainer(ctx context.Context, request *cri.CreateContainerRequest, diagnosis crierrors.Diagnosis) (proxy.Message, error) {
	container := standin.NewContainer(request, diagnosis, s.Now().UnixNano())
	// The stand-in must be the newest of its name, whatever the clock says.
	others, err := s.Upstream.Runtime.ListContainers(ctx, &cri.ListContainersRequest{
		Filter: &cri.ContainerFilter{LabelSelector: map[string]string{podUIDLabel: container.Pod.UID}},
	})
	if err != nil {
		return proxy.Message{}, fmt.Errorf("list the pod's containers: %w", err)
	}
	for _, other := range others.GetContainers() {
		if other.GetMetadata().GetName() != container.Name {
			continue
		}
		if other.GetState() == cri.ContainerState_CONTAINER_RUNNING {
			return proxy.Message{}, errAlreadyMade
		}
		container.CreatedAt = max(container.CreatedAt, other.GetCreatedAt()+1)
	}
	for _, other := range s.standIns.Containers(func(other standin.Container) bool {
		return other.Pod == container.Pod && other.Name == container.Name
	}) {
		container.CreatedAt = max(container.CreatedAt, other.CreatedAt+1)
	}
	if container, err = s.standIns.AddContainer(container); err != nil {
		return proxy.Message{}, err
	}
	s.announce(ctx, cri.ContainerEventType_CONTAINER_STOPPED_EVENT, container.ID, container.SandboxID)
	return answer(&cri.CreateContainerResponse{ContainerId: container.ID})
}

func (s *Shim) removeRealContainer(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
	reply, err := forward(ctx, request)
	if id := idIn(request); err == nil {
		s.verdicts.Forget(id)
		s.unclaimed.take(id)
	}
	return reply, err
}
