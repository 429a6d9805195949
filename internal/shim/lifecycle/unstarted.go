package lifecycle

import (
	"context"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/shim/decide"
	"github.com/crishim/crishim/internal/shim/inflight"
	"github.com/crishim/crishim/internal/shim/wire"
	"github.com/crishim/crishim/pkg/proxy"
)

// resumeUnstarted answers a CreateContainer with the container that a crash has
// kept from being started, if there is one. The kubelet would make another and
// count a restart, which is enough to fail a Job.
func (w *Writer) resumeUnstarted(ctx context.Context, s decide.Subject, config *cri.ContainerConfig, forward proxy.Forward) (proxy.Forward, error) {
	if !w.AfterCrash || time.Since(w.startedAt) > inflight.KeptFor || !s.RepairsCrash() {
		return forward, nil
	}
	siblings, err := w.containersIn(ctx, s.SandboxID)
	if err != nil {
		return forward, w.lookUpFailed(err)
	}
	for _, sibling := range siblings {
		// One that this shim has handed out has had its chance.
		if id := sibling.GetId(); !w.handedOut.has(id) && decide.CanResume(sibling, config) {
			w.resumed.add(id)
			return func(context.Context, []byte) (proxy.Message, error) {
				return wire.Reply(&cri.CreateContainerResponse{ContainerId: id})
			}, nil
		}
	}
	return forward, nil
}
