package diagnose

import (
	"testing"

	"github.com/crishim/crishim/pkg/errors"
)

func TestRegistryErrorsAreLeftAlone(t *testing.T) {
	got, err := New(nil, "linux").Diagnose(t.Context(), Failure{Stage: errors.StagePull, Text: "failed to do request: context deadline exceeded"})
	if err != nil || got.Known() {
		t.Errorf("got %+v, %v", got, err)
	}
}
