package explain

import (
	"testing"

	"github.com/crishim/crishim/pkg/errors"
)

func TestAProgramsLastLinesAreUnconfirmed(t *testing.T) {
	for text, want := range map[string]errors.Reason{
		"starting\nmkdir: cannot create directory '/data/a': Permission denied\n": errors.PermissionDenied,
		"Fatal glibc error: CPU does not support x86-64-v2":                       errors.UnsupportedCPU,
		"failed to unshare document 42: Permission denied":                        "",
	} {
		if got := new(Explainer).Text(text); got.Reason != want || got.Unconfirmed != (want != "") {
			t.Errorf("%q: got %+v, want %s", text, got, want)
		}
	}
}
