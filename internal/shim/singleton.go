package shim

import (
	"context"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/internal/shim/singleton"
	"github.com/crishim/crishim/internal/store/standin"
	crierrors "github.com/crishim/crishim/pkg/errors"
)

// awaitTurn lets a singleton's container through, or fails the call with the
// holder's name. The kubelet retries that under every restart policy.
func (s *Shim) awaitTurn(ctx context.Context, who subject, claim singleton.Claim) (leave func(), err error) {
	leave = func() {}
	if !who.policy.Reports(crierrors.Diagnosis{Reason: crierrors.SingletonHeld}) {
		return leave, nil
	}
	if who.enforcing() {
		if leave, err = s.singletons.Enter(ctx, claim.Name); err != nil {
			return nil, status.FromContextError(err).Err()
		}
	}
	held, err := ask(ctx, s, stepSingleton, func(ctx context.Context) (crierrors.Diagnosis, error) {
		return s.singletons.Holder(ctx, claim)
	})
	if err != nil {
		// Two at once is the harm that the pod has asked to be kept from.
		err = status.Errorf(codes.Unavailable, "cannot tell yet whether another pod holds %s %q: %v", singleton.Annotation, claim.Name.Value, err)
	} else if held.Known() {
		s.record(who, telemetry.Describe, held)
		// Waiting is no failure, and must not count towards the stuck deadline.
		s.faults.End(who.target())
		err = status.Error(codes.FailedPrecondition, held.String())
	}
	if err != nil && who.enforcing() {
		leave()
		return nil, err
	}
	return leave, nil
}

// awaitTurnToStart checks again at the start, for a container that was created
// before the shim restarted, or so long ago that it has lost its place.
func (s *Shim) awaitTurnToStart(ctx context.Context, id string) (leave func(), err error) {
	pass := func() {}
	if s.unclaimed.take(id) || id == "" {
		return pass, nil
	}
	containers, err := s.Upstream.Runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{Id: id}})
	if len(containers.GetContainers()) != 1 {
		return pass, outage(err)
	}
	container := containers.GetContainers()[0]
	reply, err := s.Upstream.Runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: container.GetPodSandboxId()})
	sandbox := reply.GetStatus()
	who := subject{pod: standin.PodOf(sandbox.GetMetadata()), container: container.GetMetadata().GetName(), policy: s.Policy()}
	claim, claims := singleton.ClaimOf(sandbox.GetMetadata(), sandbox.GetAnnotations())
	if !claims || who.exempt() {
		return pass, outage(err)
	}
	claim.CreatedAt = container.GetCreatedAt()
	return s.awaitTurn(ctx, who, claim)
}

// outage keeps an error only if it says that containerd is away, when the
// client's own call would have met the same.
func outage(err error) error {
	if status.Code(err) == codes.Unavailable {
		return err
	}
	return nil
}

// idSet remembers created containers that are no singletons, which spares
// their start two look-ups. It is only a short cut, so it may forget.
type idSet struct {
	mu  sync.Mutex
	ids map[string]bool
}

func (s *idSet) add(id string) {
	const maxIDs = 1024
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ids == nil || len(s.ids) >= maxIDs {
		s.ids = map[string]bool{}
	}
	s.ids[id] = true
}

func (s *idSet) take(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	had := s.ids[id]
	delete(s.ids, id)
	return had
}
