package shim

import (
	"context"
	"errors"
	"os"
	"regexp"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/daemon/telemetry"
)

// When a shim dies, containerd sees its calls cancelled. A container that was
// being started ends as StartError, which under restartPolicy Never would fail
// a healthy pod for good. One that was only created is created again, which the
// kubelet counts as a restart, and a Job counts against its backoffLimit.

// cancelledText is how containerd words that, depending on how far it had got.
var cancelledText = regexp.MustCompile(`context canceled|signal: killed|ttrpc: closed`)

// windingDown is how long containerd may keep a container for a start that was
// cancelled. After that, one that cannot be removed holds up no pod.
const windingDown = 30 * time.Second

const discardedText = "the container's start was cut short by a restart of crishim; it is created again"

var (
	errDiscarded            = status.Error(codes.NotFound, discardedText)
	errPredecessorDiscarded = status.Error(codes.Aborted, discardedText)
)

// discardInterrupted removes a container whose start an earlier shim did not
// see to its end. The kubelet then starts it as if for the first time.
func (s *Shim) discardInterrupted(ctx context.Context, container *cri.ContainerStatus) (discarded bool) {
	if !s.wasInterrupted(container) {
		return false
	}
	// If this fails it stays hidden all the same, and the kubelet's next look tries again.
	s.discard(ctx, container)
	return true
}

func (s *Shim) wasInterrupted(container *cri.ContainerStatus) bool {
	// A failure that a shim has seen has a verdict, and the kubelet knows of it.
	return hasFailed(container) && container.GetReason() == reasonStartError && container.GetCreatedAt() <= s.startedAt.UnixNano() &&
		s.statusSubject(container).ofKubelet && cancelledText.MatchString(container.GetMessage()) && !s.verdicts.Has(container.GetId())
}

// discardPredecessor removes the container that a request is to replace, if a
// restart of the shim kept that one from running. The request must then fail,
// so that the kubelet asks again with the count that it had. Nothing earlier
// than this request shows that the kubelet has given the container up.
func (s *Shim) discardPredecessor(ctx context.Context, who subject, attempt uint32) (discarded bool) {
	if !who.ofKubelet || attempt == 0 {
		return false
	}
	// If containerd cannot answer, the request itself will say so.
	siblings, _ := s.Upstream.Runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{PodSandboxId: who.sandboxID}})
	for _, sibling := range siblings.GetContainers() {
		if name := sibling.GetMetadata(); name.GetName() != who.container || name.GetAttempt() != attempt-1 || sibling.GetCreatedAt() >= s.startedAt.UnixNano() {
			continue
		}
		reply, _ := s.Upstream.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: sibling.GetId()})
		container := reply.GetStatus()
		neverStarted := container != nil && container.GetState() == cri.ContainerState_CONTAINER_CREATED
		return (neverStarted || s.wasInterrupted(container)) && (s.discard(ctx, container) || time.Since(s.startedAt) < windingDown)
	}
	return false
}

func (s *Shim) discard(ctx context.Context, container *cri.ContainerStatus) (removed bool) {
	// The kubelet would count the log as a run.
	if log, err := os.Lstat(container.GetLogPath()); err == nil && log.Mode().IsRegular() && log.Size() == 0 {
		_ = os.Remove(container.GetLogPath())
	}
	// containerd leaves the task behind if the cancellation came just after making it.
	taskErr := s.Upstream.DeleteTask(ctx, container.GetId())
	if _, err := s.Upstream.Runtime.RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: container.GetId()}); err != nil {
		s.Journal.FailedOpen(stepRetry, errors.Join(err, taskErr))
		return false
	}
	decision := s.statusSubject(container).decision(s.Now(), telemetry.Retry)
	decision.Message = discardedText
	s.Journal.Record(decision)
	return true
}
