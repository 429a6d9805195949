package shim

import (
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/sysctl"
)

// futureField is a field that cri-api does not know.
const futureField = "\xf8\x7f\x01"

func (b *bed) recordWrites() func() []string {
	var mu sync.Mutex
	var writes []string
	b.options.Rules.ApplySysctls = func(netns string, settings []sysctl.Setting) error {
		mu.Lock()
		defer mu.Unlock()
		writes = append(writes, netns+" "+settings[0].Key)
		return nil
	}
	b.restart()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(writes)
	}
}

// halfMade is a sandbox as a shim leaves it that dies before writing its part.
func (b *bed) halfMade() *pod {
	p := b.pod("p", "net.b=late")
	request := must(proto.Marshal(&cri.RunPodSandboxRequest{Config: p.config}))
	request = must(withDeferred(request, []sysctl.Setting{{Key: "net.b", Value: "late"}}))
	p.id = idIn(must(b.shim.runSandboxUpstream(b.Context(), request)).Bytes())
	return p
}

func TestDeferredSysctlsAreWrittenBeforeTheReply(t *testing.T) {
	inBed(t, func(b *bed) {
		writes, runs := b.recordWrites(), spy[*cri.RunPodSandboxRequest](b, "RunPodSandbox")
		p := b.pod("p", "net.a=1", "net.b=late")
		p.config.GetLinux().ProtoReflect().SetUnknown([]byte(futureField))
		p.run()
		sent := runs()[0].GetConfig().GetLinux()
		if len(sent.GetSysctls()) != 1 || string(sent.ProtoReflect().GetUnknown()) != futureField || !slices.Equal(writes(), []string{"/netns/" + p.id + " net.b"}) {
			b.Errorf("runc got %v and the shim wrote %v", sent, writes())
		}
	})
}

func TestCrashBetweenRuncAndTheShimIsMadeGood(t *testing.T) {
	for name, next := range map[string]func(*pod){
		"at the start":       func(p *pod) { p.b.restart() },
		"before a container": func(p *pod) { must(p.create(0)) },
	} {
		t.Run(name, func(t *testing.T) {
			inBed(t, func(b *bed) {
				writes := b.recordWrites()
				p := b.halfMade()
				next(p)
				if len(writes()) != 1 {
					b.Fatalf("wrote %v", writes())
				}
				// A container may have changed the value since.
				must(p.create(1))
				before := len(writes())
				b.restart()
				must(p.create(2))
				if len(writes()) != before {
					b.Errorf("wrote again in a pod with containers: %v", writes())
				}
			})
		})
	}
}

func TestSandboxThatCannotBeCompletedIsRemoved(t *testing.T) {
	inBed(t, func(b *bed) {
		if _, err := b.halfMade().create(0); status.Code(err) != codes.Aborted || len(b.realSandboxes()) > 0 {
			b.Errorf("error %v, sandboxes %v", err, b.realSandboxes())
		}
		runs := spy[*cri.RunPodSandboxRequest](b, "RunPodSandbox")
		p := b.pod("p", "net.b=late").run()
		if left := b.realSandboxes(); len(left) != 1 || left[0].GetId() != p.id || !proto.Equal(runs()[1].GetConfig(), p.config) {
			b.Errorf("want only the sandbox of an unchanged second request, got %v", left)
		}
	})
}
