package shim

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const cancelled = "failed to create containerd task: failed to create shim task: context canceled"

func TestStartCutShortByTheShimsDeathIsNotThePodsFailure(t *testing.T) {
	inBed(t, func(b *bed) {
		p := b.pod("p").run()
		cutShort, broken := must(p.create(0)), must(p.create(1))
		b.restart()
		time.Sleep(time.Second)
		later := must(p.create(3))
		b.runtime.Exit(later, 128, "StartError", cancelled)
		b.wantEnd(later, "StartError", 128)

		b.runtime.Exit(broken, 128, "StartError", "spec")
		b.wantEnd(broken, "Testspec", 128)
		b.runtime.Exit(cutShort, 128, "StartError", cancelled)
		b.restart()
		b.wantEnd(later, "StartError", 128)
		b.fail("RemoveContainer", "cannot delete running task")
		_, err := b.ContainerStatus(b.Context(), &cri.ContainerStatusRequest{ContainerId: cutShort})
		b.wantError(err, codes.NotFound, status.Convert(errDiscarded).Message())
		b.fail("RemoveContainer", "")
		for _, client := range []cri.RuntimeServiceClient{b, b.options.Upstream.Runtime} {
			if _, err := client.ContainerStatus(b.Context(), &cri.ContainerStatusRequest{ContainerId: cutShort}); status.Code(err) != codes.NotFound {
				b.Errorf("the interrupted container is still there: %v", err)
			}
		}
	})
}

func TestAContainerThatTheShimsDeathKeptFromRunningCountsAsNoRestart(t *testing.T) {
	for name, befall := range map[string]func(b *bed, id string){
		"never started": func(*bed, string) {},
		"cut short":     func(b *bed, id string) { b.runtime.Exit(id, 128, "StartError", cancelled) },
	} {
		t.Run(name, func(t *testing.T) {
			inBed(t, func(b *bed) {
				p := b.pod("p").run()
				befall(b, must(p.create(0)))
				time.Sleep(time.Second)
				b.restart()
				_, err := p.create(1)
				b.wantError(err, codes.Aborted, discardedText)
				if left := must(b.ListContainers(b.Context(), &cri.ListContainersRequest{})).GetContainers(); len(left) > 0 {
					b.Errorf("the kubelet would count %v", left)
				}
				// This one the kubelet gives up for reasons of its own.
				must(p.create(0))
				must(p.create(1))
				b.wantActions("retry")
			})
		})
	}
}

func TestOtherContainersFromBeforeARestartAreKept(t *testing.T) {
	inBed(t, func(b *bed) {
		ran, stuck := b.pod("ran").run(), b.pod("stuck").run()
		crashed, queued := must(ran.launch()), must(b.pod("queued").run().create(0))
		b.runtime.Exit(crashed, 137, "OOMKilled", "")
		must(stuck.create(0))
		time.Sleep(time.Second)
		b.restart()

		must(ran.create(1))
		b.wantEnd(crashed, "OOMKilled", 137)
		if state := b.status(queued).GetState(); state != cri.ContainerState_CONTAINER_CREATED || b.start(queued) != nil {
			b.Errorf("a container whose start was still to come is %s, and does not start", state)
		}

		b.fail("RemoveContainer", "container is in starting state")
		_, err := stuck.create(1)
		b.wantError(err, codes.Aborted, discardedText)
		time.Sleep(windingDown)
		must(stuck.create(1))
	})
}
