package lifecycle

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/shim/decide"
	"github.com/crishim/crishim/internal/shim/singleton"
	"github.com/crishim/crishim/internal/store/standin"
)

// awaitTurn lets a singleton's container through, or fails the call with the
// holder's name. The caller creates or starts its container, and only then leaves.
func (w *Writer) awaitTurn(ctx context.Context, s decide.Subject, claim singleton.Claim) (leave func(), err error) {
	leave = func() {}
	checked, waits := decide.Singleton(s)
	if !checked {
		return leave, nil
	}
	if waits {
		if leave, err = w.names.lock(ctx, claim.Name); err != nil {
			return nil, err
		}
	}
	passed := false
	defer func(leave func()) {
		if !passed {
			leave()
		}
	}(leave)
	holder, err := w.Checker.Holder(ctx, claim)
	if holder.Known() {
		// Waiting is no failure, and must not count towards a deadline.
		w.Streaks.End(s.Target())
	}
	outcome := decide.Held(s, holder, err)
	w.Journal.Record(outcome.Records...)
	passed = outcome.Forward
	return leave, outcome.Err
}

// awaitTurnToStart checks again at the start, for a container that was created
// before the shim restarted, or so long ago that it has lost its place.
func (w *Writer) awaitTurnToStart(ctx context.Context, id string) (leave func(), err error) {
	pass := func() {}
	if w.unclaimed.has(id) || id == "" {
		return pass, nil
	}
	containers, err := w.Upstream.Runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{Id: id}})
	if len(containers.GetContainers()) != 1 {
		return pass, outage(err)
	}
	container := containers.GetContainers()[0]
	reply, err := w.Upstream.Runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: container.GetPodSandboxId()})
	sandbox := reply.GetStatus()
	claim, claims := singleton.ClaimOf(sandbox.GetMetadata(), sandbox.GetAnnotations())
	if !claims {
		return pass, outage(err)
	}
	claim.CreatedAt = container.GetCreatedAt()
	return w.awaitTurn(ctx, decide.ForPod(standin.PodOf(sandbox.GetMetadata()), container.GetMetadata().GetName(), w.Policy()), claim)
}

// outage keeps an error only if it says that containerd is away, when the
// client's own call would have met the same.
func outage(err error) error {
	if status.Code(err) == codes.Unavailable {
		return err
	}
	return nil
}
