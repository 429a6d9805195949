package shim

import (
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/daemon/config"
	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/internal/store/standin"
	"github.com/crishim/crishim/internal/store/streak"
	crierrors "github.com/crishim/crishim/pkg/errors"
)

// Labels that the kubelet puts on sandboxes and containers.
const (
	podUIDLabel       = "io.kubernetes.pod.uid"
	podNameLabel      = "io.kubernetes.pod.name"
	podNamespaceLabel = "io.kubernetes.pod.namespace"
)

// subject is the sandbox or container that a call is about, and the policy
// that holds for that call.
type subject struct {
	pod standin.Pod
	// container and sandboxID are empty for a sandbox.
	container, sandboxID string
	// ofKubelet is false for crictl and critest, which expect errors and would
	// not know what to do with a stand-in.
	ofKubelet bool
	policy    *config.Policy
}

func (s *Shim) sandboxSubject(sandbox *cri.PodSandboxConfig) subject {
	return subject{pod: standin.PodOf(sandbox.GetMetadata()), ofKubelet: sandbox.GetLabels()[podUIDLabel] != "", policy: s.Policy()}
}

func (s *Shim) statusSubject(container *cri.ContainerStatus) subject {
	labels := container.GetLabels()
	return subject{
		pod:       standin.Pod{Namespace: labels[podNamespaceLabel], Name: labels[podNameLabel], UID: labels[podUIDLabel]},
		container: container.GetMetadata().GetName(), ofKubelet: labels[podUIDLabel] != "", policy: s.Policy(),
	}
}

func (w subject) exempt() bool { return w.policy.Exempts(w.pod.Namespace) }

func (w subject) enforcing() bool { return w.policy.Mode == config.Enforce && !w.exempt() }

func (w subject) target() streak.Target {
	return streak.Target{PodUID: w.pod.UID, Container: w.container}
}

func (w subject) decision(at time.Time, action telemetry.Action) telemetry.Decision {
	return telemetry.Decision{
		Time: at, Namespace: w.pod.Namespace, Pod: w.pod.Name, UID: w.pod.UID, Container: w.container,
		Mode: w.policy.Mode, Action: action,
	}
}

func (s *Shim) record(who subject, action telemetry.Action, diagnosis crierrors.Diagnosis) {
	s.Journal.Record(who.decision(s.Now(), action).About(diagnosis))
}
