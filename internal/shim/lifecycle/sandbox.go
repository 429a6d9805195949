package lifecycle

import (
	"context"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/shim/decide"
	"github.com/crishim/crishim/internal/shim/wire"
	"github.com/crishim/crishim/internal/store/streak"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/proxy"
)

// RunPodSandbox is the hook for that call.
func (w *Writer) RunPodSandbox(ctx context.Context, encoded []byte, forward proxy.Forward) (proxy.Message, error) {
	request := &cri.RunPodSandboxRequest{}
	if !w.decode(encoded, request) {
		return forward(ctx, encoded)
	}
	s := decide.ForSandbox(request.GetConfig(), w.Policy())
	unlock, err := w.lockPod(ctx, s)
	if err != nil {
		return proxy.Message{}, err
	}
	defer unlock()
	reply, failed := w.makeSandbox(ctx, s, request, encoded, forward)
	if failed == nil {
		return reply, nil
	}
	return w.replyToFailure(*failed, replies{
		standIn: func(diagnosis crierrors.Diagnosis) (proxy.Message, error) {
			return w.addStandInSandbox(ctx, request, diagnosis)
		},
		forward: func() (proxy.Message, error) { return forward(ctx, encoded) },
	})
}

// makeSandbox has containerd run a sandbox as planned, or says what is to be done instead.
func (w *Writer) makeSandbox(ctx context.Context, s decide.Subject, request *cri.RunPodSandboxRequest, encoded []byte, forward proxy.Forward) (proxy.Message, *decide.Outcome) {
	plan := decide.Sandbox(s, request, w.Checker.Sandbox(ctx, s, request))
	w.Journal.Record(plan.Records...)
	if plan.Refusal != nil {
		return proxy.Message{}, new(w.outcomeOf(s, decide.Refused(*plan.Refusal)))
	}
	began := time.Now()
	reply, err := w.runWithDeferredSysctls(ctx, s, w.planned(plan, encoded), plan.Deferred, forward)
	if err != nil {
		return reply, new(w.outcomeOfError(ctx, s, err, func(text string) crierrors.Diagnosis {
			diagnosis := w.Checker.DiagnoseSandbox(ctx, request, text)
			if s.OfKubelet {
				w.Health.Failed(request, decide.Failed(s, err, diagnosis).Diagnosis, began)
			}
			return diagnosis
		}))
	}
	w.Health.Started(request)
	id := wire.ID(reply.Bytes())
	w.complete.add(id)
	w.succeeded(s, func() int64 {
		made, _ := w.Upstream.Runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id})
		return made.GetStatus().GetCreatedAt()
	})
	return reply, nil
}

// RemoveRealSandbox also removes what the shim has kept for it.
func (w *Writer) RemoveRealSandbox(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
	reply, err := forward(ctx, request)
	id := wire.ID(request)
	if err != nil || id == "" {
		return reply, err
	}
	w.complete.forget(id)
	w.Streaks.EndWhere(func(history streak.Streak) bool { return history.SandboxID == id })
	for _, container := range w.StandIns.ContainersIn(id) {
		w.forgetStandIn(container)
	}
	// The call also removes the sandbox's containers, and may name it by a prefix.
	w.requestSweep()
	return reply, nil
}
