package evidence

import (
	"os"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// WroteTerminationMessage reports whether the program left its own last words.
func WroteTerminationMessage(status *cri.ContainerStatus) bool {
	path := status.GetAnnotations()["io.kubernetes.container.terminationMessagePath"]
	for _, mount := range status.GetMounts() {
		if mount.GetContainerPath() == path {
			info, err := os.Lstat(mount.GetHostPath())
			return err == nil && info.Mode().IsRegular() && info.Size() > 0
		}
	}
	return false
}
