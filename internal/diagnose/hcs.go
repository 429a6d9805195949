package diagnose

import (
	"context"

	"github.com/crishim/crishim/pkg/errors"
)

// diagnoseWindows handles every failure of a Windows node.
func (d *Diagnoser) diagnoseWindows(_ context.Context, _ Failure, suspect errors.Suspect) (errors.Diagnosis, error) {
	return withoutEvidence(suspect), nil
}
