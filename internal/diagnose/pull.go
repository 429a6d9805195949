package diagnose

import (
	"fmt"

	"github.com/crishim/crishim/pkg/errors"
)

// diagnosePull leaves the registry's errors alone: the kubelet explains those.
func (d *Diagnoser) diagnosePull(f Failure, suspect errors.Suspect) errors.Diagnosis {
	switch suspect.Reason {
	case errors.WrongArchitecture:
		suspect.Cause = fmt.Sprintf("The image %s has no variant for this node's platform, %s/%s.", f.Image, d.nodeOS, d.nodeArch)
		return suspect.Diagnosis
	case errors.NodeDiskFull:
		return suspect.Diagnosis
	default:
		return errors.Diagnosis{}
	}
}
