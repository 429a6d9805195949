package shim

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/internal/diagnose"
	"github.com/crishim/crishim/internal/shim/wire"
	"github.com/crishim/crishim/internal/store/exits"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/proxy"
)

// containerd's reasons for an exited container.
const (
	reasonStartError = "StartError"
	reasonOOMKilled  = "OOMKilled"
)

// Field numbers in ContainerStatusResponse and ContainerStatus.
const (
	statusField   = 1
	exitCodeField = 7
)

func (s *Shim) startRealContainer(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
	id := idIn(request)
	leave, err := s.awaitTurnToStart(ctx, id)
	if err != nil {
		return proxy.Message{}, err
	}
	reply, err := func() (proxy.Message, error) {
		defer leave()
		return forward(ctx, request)
	}()
	if err == nil || ctx.Err() != nil {
		return reply, err
	}
	after, statusErr := s.Upstream.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: id})
	container := after.GetStatus()
	switch {
	case statusErr != nil:
		return reply, err
	case hasFailed(container) && container.GetReason() == reasonStartError:
		return reply, described(err, s.verdictOn(ctx, container))
	default:
		return reply, s.describeOnly(ctx, s.statusSubject(container), err, diagnose.Failure{Stage: crierrors.StageStart, ContainerID: container.GetId()})
	}
}

// realContainerStatus decodes a status only if it has an exit code. It waits
// for the diagnosis, because the kubelet reports a Never pod's end only once.
func (s *Shim) realContainerStatus(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
	reply, err := forward(ctx, request)
	if err != nil {
		return reply, err
	}
	encoded := wire.Bytes(reply.Bytes(), statusField)
	if wire.Varint(encoded, exitCodeField) == 0 {
		return reply, nil
	}
	container := &cri.ContainerStatus{}
	if !s.decode(encoded, container) {
		return reply, nil
	}
	if s.discardInterrupted(ctx, container) {
		return proxy.Message{}, errDiscarded
	}
	if !s.explainExit(ctx, container) {
		return reply, nil
	}
	overlay, err := proto.Marshal(&cri.ContainerStatusResponse{
		Status: &cri.ContainerStatus{Reason: container.GetReason(), Message: container.GetMessage()},
	})
	if err != nil {
		s.Journal.FailedOpen(stepDecode, err)
	}
	return reply.Append(overlay), nil
}

func hasFailed(container *cri.ContainerStatus) bool {
	return container.GetState() == cri.ContainerState_CONTAINER_EXITED && container.GetExitCode() != 0 &&
		container.GetReason() != reasonOOMKilled && !diagnose.WasStopped(container.GetExitCode())
}

// explainExit puts a failed container's reason and message into its status.
func (s *Shim) explainExit(ctx context.Context, container *cri.ContainerStatus) (changed bool) {
	if !hasFailed(container) {
		return false
	}
	diagnosis := s.verdictOn(ctx, container)
	if !diagnosis.Known() {
		return false
	}
	container.Message = diagnosis.Message()
	if !diagnosis.Advisory {
		container.Reason = string(diagnosis.Reason)
	}
	return true
}

// verdictOn is a failed container's diagnosis, as far as the policy lets it show.
func (s *Shim) verdictOn(ctx context.Context, container *cri.ContainerStatus) crierrors.Diagnosis {
	who := s.statusSubject(container)
	if who.exempt() {
		return crierrors.Diagnosis{}
	}
	verdict, err := s.verdicts.Once(ctx, container.GetId(), func() (exits.ExitDiagnosis, bool) {
		what := diagnose.Failure{Stage: crierrors.StageExit, ContainerID: container.GetId()}
		if container.GetReason() == reasonStartError {
			what.Stage, what.Text = crierrors.StageStart, container.GetMessage()
		}
		// Others may be waiting for this answer, so it outlives its first asker.
		diagnosis, err := s.diagnose(context.WithoutCancel(ctx), what)
		if who.policy.Reports(diagnosis) {
			s.record(who, telemetry.Explain, diagnosis)
		}
		verdict := exits.ExitDiagnosis{Pod: who.pod, Container: who.container, DecidedAt: s.Now().UnixNano(), Diagnosis: diagnosis}
		return verdict, status.Code(err) != codes.Unavailable
	})
	if err != nil && ctx.Err() == nil {
		s.Journal.FailedOpen(stepState, err)
	}
	if !who.enforcing() || !who.policy.Reports(verdict.Diagnosis) {
		return crierrors.Diagnosis{}
	}
	return verdict.Diagnosis
}
