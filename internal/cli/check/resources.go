package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/cli/manifest"
	"github.com/crishim/crishim/pkg/errors"
)

func (w *workload) checkMemory(windows bool) {
	for _, owner := range append(slices.Clip(w.Containers), w.Spec) {
		w.checkAmount(owner.Get("computeResources.limits.memory"), !windows) // Tekton's name for it.
		w.checkAmount(owner.Get("resources.limits.memory"), !windows)
		w.checkAmount(owner.Get("resources.requests.memory"), false)
	}
}

func (w *workload) checkAmount(amount manifest.Value, linuxLimit bool) {
	if !amount.Exists() || isPlaceholder(amount) {
		return
	}
	written := strings.TrimSpace(amount.Text())
	bytes, ok := manifest.ParseQuantity(written)
	if !ok {
		amount.Complain("is %.40q, which is not an amount that Kubernetes takes; write it as in 128Mi or 1Gi", written)
		if amount.Lenient() && strings.IndexAny(written, "0123456789") == 0 {
			w.add(amount, SeverityError, errors.InvalidQuantity, fmt.Sprintf("%.40q is not an amount that Kubernetes takes.", written), "Write it as in 128Mi or 1Gi.")
		}
		return
	}
	d := errors.CheckMemoryLimit(bytes, written)
	switch number, milli := strings.CutSuffix(written, "m"); {
	case d.Known() && linuxLimit:
		w.add(amount, SeverityError, d.Reason, d.Cause, d.Fix)
	case d.Known() && milli:
		w.add(amount, SeverityWarning, errors.MemoryInMillibytes,
			fmt.Sprintf("%s is next to nothing: the suffix m means thousandths of a byte.", written), "Write "+number+"Mi.")
	}
}

func (w *workload) checkEnvironment(pageSize int) {
	for _, container := range w.Containers {
		for _, variable := range container.Field("env").Items() {
			value := variable.Field("value")
			// Larger pages raise the kernel's limit.
			if pageSize > 4<<10 && !strings.ContainsRune(value.Text(), 0) {
				continue
			}
			if d := errors.CheckEnvironment(variable.Field("name").Text(), value.Text()); d.Known() {
				w.add(value, SeverityError, d.Reason, d.Cause, d.Fix)
			}
		}
	}
}
