package manifest

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func FuzzQuantityAgreesWithKubernetes(f *testing.F) {
	for _, text := range []string{"128m", "128Mi", "1.5Gi", "1e3", "1E", "128MB", "128mi", "1K", "0x10", "Inf", "", "131072000m", ".5k", "+1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Kubernetes takes a long time over huge exponents, and reads a lone suffix as 0.
		if i := strings.IndexAny(text, "eE"); (i >= 0 && len(text)-i > 3) || len(text) > 30 || !strings.ContainsAny(strings.SplitN(strings.ToLower(text), "e", 2)[0], "123456789") {
			return
		}
		want, err := resource.ParseQuantity(text)
		got, ok := ParseQuantity(text)
		if ok != (err == nil && want.Sign() >= 0) {
			t.Fatalf("%q: taken is %t, and Kubernetes says %v", text, ok, err)
		}
		if ok && want.CmpInt64(1<<40) < 0 && (got < want.Value()-1 || got > want.Value()+1) {
			t.Errorf("%q is %d, want %d", text, got, want.Value())
		}
	})
}
