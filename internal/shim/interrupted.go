package shim

import (
	"context"
	"errors"
	"os"
	"regexp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/journal"
)

// When a shim dies, containerd sees its calls cancelled. A container that was
// being started ends as StartError, which under restartPolicy Never would fail
// a healthy pod for good.

// cancelledText is how containerd words that, depending on how far it had got.
var cancelledText = regexp.MustCompile(`context canceled|signal: killed|ttrpc: closed`)

var errDiscarded = status.Error(codes.NotFound, "the container's start was cut short by a restart of crishim; it is created again")

// discardInterrupted removes a container whose start an earlier shim did not
// see to its end. The kubelet then starts it as if for the first time.
func (s *Shim) discardInterrupted(ctx context.Context, container *cri.ContainerStatus) (discarded bool) {
	if !hasFailed(container) || container.GetReason() != reasonStartError || container.GetCreatedAt() > s.startedAt.UnixNano() {
		return false
	}
	who := s.statusSubject(container)
	// A failure that a shim has seen has a verdict, and the kubelet knows of it.
	if !who.ofKubelet || !cancelledText.MatchString(container.GetMessage()) || s.verdicts.Has(container.GetId()) {
		return false
	}
	// The kubelet would count the log as a run.
	if log, err := os.Lstat(container.GetLogPath()); err == nil && log.Mode().IsRegular() && log.Size() == 0 {
		_ = os.Remove(container.GetLogPath())
	}
	// containerd leaves the task behind if the cancellation came just after making it.
	taskErr := s.Upstream.DeleteTask(ctx, container.GetId())
	if _, err := s.Upstream.Runtime.RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: container.GetId()}); err != nil {
		// It stays hidden all the same, and the kubelet's next look tries again.
		s.Journal.FailedOpen(stepRetry, errors.Join(err, taskErr))
		return true
	}
	decision := who.decision(s.Now(), journal.Retry)
	decision.Message = status.Convert(errDiscarded).Message()
	s.Journal.Record(decision)
	return true
}
