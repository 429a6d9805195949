package decide

import (
	"encoding/json"
	"fmt"
	"slices"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Annotations that the kubelet puts on containers.
const (
	hashAnnotation    = "io.kubernetes.container.hash"
	preStopAnnotation = "io.kubernetes.container.preStopHandler"
)

// RepairsCrash tells whether the shim may finish what a crash has left half done for the subject.
func (s Subject) RepairsCrash() bool { return s.OfKubelet && s.enforcing() }

// CanResume tells whether a container has never been started, and is the one that config asks for anew.
func CanResume(container *cri.Container, config *cri.ContainerConfig) bool {
	made, wanted := container.GetMetadata(), config.GetMetadata()
	return container.GetState() == cri.ContainerState_CONTAINER_CREATED && made.GetName() == wanted.GetName() &&
		(made.GetAttempt() == wanted.GetAttempt() || made.GetAttempt()+1 == wanted.GetAttempt()) &&
		container.GetImage().GetImage() == config.GetImage().GetImage() &&
		container.GetAnnotations()[hashAnnotation] == config.GetAnnotations()[hashAnnotation]
}

// IsPreStopHook tells whether a command is the container's preStop hook.
func IsPreStopHook(container *cri.ContainerStatus, command []string) bool {
	var handler struct{ Exec struct{ Command []string } }
	return json.Unmarshal([]byte(container.GetAnnotations()[preStopAnnotation]), &handler) == nil && slices.Equal(handler.Exec.Command, command)
}

// LogLinkName is the kubelet's name for the link to a container's log.
func LogLinkName(s Subject, containerID string) string {
	const suffix, maxFileName = ".log", 255
	name := fmt.Sprintf("%s_%s_%s-%s", s.Pod.Name, s.Pod.Namespace, s.Container, containerID)
	return name[:min(len(name), maxFileName-len(suffix))] + suffix
}
