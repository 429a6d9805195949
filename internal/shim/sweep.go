package shim

import (
	"context"
	"errors"
	"sync"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	sweepInterval = time.Minute
	// sweepPause spaces sweeps that are asked for, or that have failed.
	sweepPause = time.Second
)

// Run does the shim's housekeeping until ctx ends.
func (s *Shim) Run(ctx context.Context) {
	var clock sync.WaitGroup
	defer clock.Wait()
	clock.Go(func() {
		s.faults.Run(ctx, func(ctx context.Context) error {
			_, err := s.Upstream.Runtime.Version(ctx, &cri.VersionRequest{})
			return err
		})
	})
	// containerd may still be finishing a call of the shim that has just died,
	// so the first sweep is followed by a second.
	s.requestSweep()
	for {
		s.survive(func() {
			if err := s.sweep(ctx); err != nil {
				s.Log.Debug("sweep put off", "error", err)
				s.requestSweep()
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepPause):
		}
		select {
		case <-ctx.Done():
			return
		case <-s.sweepNow:
		case <-time.After(sweepInterval):
		}
	}
}

func (s *Shim) requestSweep() {
	select {
	case s.sweepNow <- struct{}{}:
	default:
	}
}

// sweep finishes what a crash interrupted, and forgets the records of what was
// removed behind the shim's back.
func (s *Shim) sweep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, cleanUpLimit)
	defer cancel()
	s.standIns.RetryDeletes()
	s.verdicts.RetryDeletes()

	// Records are read before the lists, so one made meanwhile is not taken for stale.
	standIns, verdicts := s.standIns.Containers(anything), s.verdicts.All()
	sandboxes, err := s.Upstream.Runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return err
	}
	exists := map[string]bool{}
	var failures []error
	for _, sandbox := range sandboxes.GetItems() {
		exists[sandbox.GetId()] = true
		if _, deferred := sandbox.GetAnnotations()[deferredAnnotation]; deferred {
			failures = append(failures, s.completeSysctls(ctx, sandbox.GetId()))
		}
	}
	for _, container := range standIns {
		// If a stand-in sandbox's record was destroyed, its containers still hold
		// the verdict, and the kubelet removes them in its own time.
		if !container.InStandIn && !exists[container.SandboxID] {
			s.standIns.RemoveContainer(container.ID)
		}
	}
	if len(verdicts) == 0 {
		return errors.Join(failures...)
	}
	containers, err := s.Upstream.Runtime.ListContainers(ctx, &cri.ListContainersRequest{})
	if err != nil {
		return err
	}
	for _, container := range containers.GetContainers() {
		exists[container.GetId()] = true
	}
	for _, verdict := range verdicts {
		if !exists[verdict.ContainerID] {
			s.verdicts.Forget(verdict.ContainerID)
		}
	}
	return errors.Join(failures...)
}
