package health

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	crierrors "github.com/crishim/crishim/pkg/errors"
)

// These tests run on synctest's virtual clock, where sleeping takes no time.

type change func(*cri.RunPodSandboxRequest)

func ordinary(*cri.RunPodSandboxRequest) {}

func hostNetwork(request *cri.RunPodSandboxRequest) {
	request.Config.Linux.SecurityContext.NamespaceOptions.Network = cri.NamespaceMode_NODE
}

func ownHandler(request *cri.RunPodSandboxRequest) { request.RuntimeHandler = "kata" }

func ownNetwork(request *cri.RunPodSandboxRequest) {
	request.Config.Annotations = map[string]string{"k8s.v1.cni.cncf.io/networks": "mistyped"}
}

func sandbox(uid any, with change) *cri.RunPodSandboxRequest {
	request := &cri.RunPodSandboxRequest{Config: &cri.PodSandboxConfig{
		Metadata: &cri.PodSandboxMetadata{Uid: fmt.Sprint(uid)},
		Linux:    &cri.LinuxPodSandboxConfig{SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: &cri.NamespaceOption{}}},
	}}
	with(request)
	return request
}

const never, kubeletRetry = time.Hour, 12 * time.Second

// failUntilBroken has pods fail at the kubelet's pace, and tells for how long.
func failUntilBroken(m *Monitor, pods int, reason crierrors.Reason, with change) time.Duration {
	entry, _ := crierrors.Lookup(reason)
	began := time.Now()
	for ; time.Since(began) < never; time.Sleep(kubeletRetry) {
		for uid := range pods {
			m.Failed(sandbox(uid, with), crierrors.Diagnosis{Reason: reason, Class: entry.Class}, time.Now())
		}
		if m.Broken() != nil {
			break
		}
	}
	return time.Since(began)
}

func TestWhenANodeCountsAsBroken(t *testing.T) {
	for name, c := range map[string]struct {
		pods   int
		reason crierrors.Reason
		with   change
		want   time.Duration
	}{
		"several pods":                {3, crierrors.CNIPluginNotFound, ordinary, 0},
		"a transient fault":           {3, crierrors.IPAddressesExhausted, ordinary, transientFor},
		"one pod":                     {1, crierrors.SandboxImagePullFailed, ordinary, aloneFor},
		"on the node's network":       {3, crierrors.RuntimeBinaryNotFound, hostNetwork, 0},
		"a mistyped profile":          {50, crierrors.SeccompProfileNotFound, ordinary, never},
		"a mistyped RuntimeClass":     {50, crierrors.RuntimeHandlerNotFound, ownHandler, never},
		"another handler's runtime":   {50, crierrors.RuntimeBinaryNotFound, ownHandler, never},
		"a network that a pod chose":  {50, crierrors.CNIPluginNotFound, ownNetwork, never},
		"a failure that no rule knew": {50, "", ordinary, never},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := failUntilBroken(&Monitor{}, c.pods, c.reason, c.with); got != c.want {
				t.Errorf("%s: broken after %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestWhatClearsIt(t *testing.T) {
	for name, c := range map[string]struct {
		next   func(*Monitor)
		clears bool
	}{
		"a new pod":                   {func(m *Monitor) { m.Started(sandbox("new", ordinary)) }, true},
		"one of the failing pods":     {func(m *Monitor) { m.Started(sandbox(0, ordinary)) }, true},
		"no pod failing any more":     {func(*Monitor) { time.Sleep(silence + time.Second) }, true},
		"a pod that needs no network": {func(m *Monitor) { m.Started(sandbox("new", hostNetwork)) }, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var m Monitor
			failUntilBroken(&m, 4, crierrors.CNIPluginNotFound, ordinary)
			if c.next(&m); (m.Broken() == nil) != c.clears {
				t.Errorf("after %s it is %+v", name, m.Broken())
			}
		})
	}
}
