package shim

import (
	"context"
	"errors"
	"fmt"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/diagnose"
	"github.com/crishim/crishim/internal/store/standin"
	"github.com/crishim/crishim/internal/store/streak"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/proxy"
)

func (s *Shim) runPodSandbox(ctx context.Context, encoded []byte, forward proxy.Forward) (proxy.Message, error) {
	request := &cri.RunPodSandboxRequest{}
	if !s.decode(encoded, request) {
		return forward(ctx, encoded)
	}
	who := s.sandboxSubject(request.GetConfig())
	reply, failure := s.makeSandbox(ctx, who, request, encoded, forward)
	if failure == nil {
		return reply, nil
	}
	return s.conclude(who, failure,
		func() (proxy.Message, error) { return s.standInSandbox(ctx, request, failure.diagnosis) },
		func() (proxy.Message, error) { return forward(ctx, encoded) })
}

// makeSandbox checks and fits a request, has containerd run it, and explains a failure.
func (s *Shim) makeSandbox(ctx context.Context, who subject, request *cri.RunPodSandboxRequest, encoded []byte, forward proxy.Forward) (proxy.Message, *failure) {
	if who.exempt() {
		reply, err := forward(ctx, encoded)
		if err != nil {
			return reply, &failure{err: err}
		}
		return reply, nil
	}
	encoded, refused := s.fitSandbox(ctx, who, request, encoded)
	if refused != nil {
		return proxy.Message{}, refused
	}
	sysctls := s.judgeSysctls(ctx, request.GetConfig(), request.GetRuntimeHandler())
	if refusal := sysctls.Refusal; refusal != nil && who.policy.Reports(*refusal) {
		return proxy.Message{}, s.refuse(who, *refusal)
	}
	reply, err := s.runInOrder(ctx, who, encoded, sysctls.Deferred, forward)
	if err != nil {
		return reply, s.failed(ctx, who, err, func(text string) crierrors.Diagnosis {
			if diagnosis := s.explainSysctls(ctx, request, text); diagnosis.Known() {
				return diagnosis
			}
			diagnosis, _ := s.diagnose(ctx, diagnose.Failure{
				Stage: crierrors.StageSandbox, Text: text, Sandbox: request.GetConfig(), Handler: request.GetRuntimeHandler(),
			})
			return diagnosis
		})
	}
	s.succeeded(who, func() int64 {
		made, _ := s.Upstream.Runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: idIn(reply.Bytes())})
		return made.GetStatus().GetCreatedAt()
	})
	return reply, nil
}

// succeeded makes way for a real sandbox or container.
func (s *Shim) succeeded(who subject, createdAt func() int64) {
	s.faults.End(who.target())
	if !s.standIns.Holds(who.pod) {
		return
	}
	if at := createdAt(); at > 0 {
		if err := s.standIns.Backdate(who.pod, at); err != nil {
			s.Journal.FailedOpen(stepState, err)
		}
	}
}

func (s *Shim) standInSandbox(ctx context.Context, request *cri.RunPodSandboxRequest, diagnosis crierrors.Diagnosis) (proxy.Message, error) {
	// A failed attempt can leave a real sandbox behind, and the stand-in must be
	// newer than that whatever the clock says.
	pod := standin.PodOf(request.GetConfig().GetMetadata())
	others, err := s.realSandboxes(ctx, request.GetConfig().GetLabels())
	if err != nil {
		return proxy.Message{}, fmt.Errorf("list the pod's sandboxes: %w", err)
	}
	createdAt := s.Now().UnixNano()
	for _, other := range others {
		if other.GetState() == cri.PodSandboxState_SANDBOX_READY && other.GetMetadata().GetAttempt() == request.GetConfig().GetMetadata().GetAttempt() {
			return proxy.Message{}, errAlreadyMade
		}
		createdAt = max(createdAt, other.GetCreatedAt()+1)
	}
	for _, other := range s.standIns.Sandboxes(func(other standin.Sandbox) bool { return other.Pod == pod }) {
		createdAt = max(createdAt, other.CreatedAt+1)
	}
	sandbox, err := s.standIns.AddSandbox(standin.NewSandbox(request, diagnosis, createdAt))
	if err != nil {
		return proxy.Message{}, err
	}
	s.announce(ctx, cri.ContainerEventType_CONTAINER_STARTED_EVENT, sandbox.ID, sandbox.ID)
	return answer(&cri.RunPodSandboxResponse{PodSandboxId: sandbox.ID})
}

// errAlreadyMade keeps a stand-in from hiding what an earlier call, whose reply
// was lost, has made after all.
var errAlreadyMade = errors.New("containerd already has what the request asks for")

func (s *Shim) removeRealSandbox(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
	reply, err := forward(ctx, request)
	if id := idIn(request); err == nil && id != "" {
		s.standIns.RemoveSandbox(id)
		s.faults.EndWhere(func(streak streak.Streak) bool { return streak.SandboxID == id })
		// The call also removes the sandbox's containers, and may name it by a prefix.
		s.requestSweep()
	}
	return reply, err
}
