package check

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/crishim/crishim/internal/cli/manifest"
	"github.com/crishim/crishim/pkg/errors"
)

func (w *workload) checkMemory(windows bool) {
	for _, owner := range append(w.containers(), w.spec) {
		w.checkAmount(owner.Get("resources.limits.memory"), !windows)
		w.checkAmount(owner.Get("resources.requests.memory"), false)
	}
}

func (w *workload) checkAmount(amount manifest.Value, linuxLimit bool) {
	if !amount.Exists() {
		return
	}
	written := strings.TrimSpace(amount.Text())
	bytes, ok := ParseQuantity(written)
	if !ok {
		amount.Complain("is %q, which is not an amount that Kubernetes takes; write it as in 128Mi or 1Gi", written)
		return
	}
	d := errors.CheckMemoryLimit(bytes, written)
	switch number, milli := strings.CutSuffix(written, "m"); {
	case d.Known() && linuxLimit:
		w.add(amount, SeverityError, d.Reason, d.Cause, d.Fix)
	case d.Known() && milli:
		w.add(amount, SeverityWarning, MemoryInMillibytes,
			fmt.Sprintf("%s is next to nothing: the suffix m means thousandths of a byte.", written), "Write "+number+"Mi.")
	}
}

func (w *workload) checkEnvironment() {
	for _, container := range w.containers() {
		for _, variable := range container.Field("env").Items() {
			value := variable.Field("value")
			// Larger pages raise the kernel's limit.
			if os.Getpagesize() > 4<<10 && !strings.ContainsRune(value.Text(), 0) {
				continue
			}
			if d := errors.CheckEnvironment(variable.Field("name").Text(), value.Text()); d.Known() {
				w.add(value, SeverityError, d.Reason, d.Cause, d.Fix)
			}
		}
	}
}

var quantitySuffixes = map[string]float64{
	"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18,
	"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50, "Ei": 1 << 60,
}

// ParseQuantity reads a Kubernetes quantity that is not negative, rounded up to
// a whole number. apimachinery's parser would cost the daemon its memory.
func ParseQuantity(text string) (int64, bool) {
	number := strings.TrimRight(text, "numkKMGTPEi")
	scale, known := quantitySuffixes[text[len(number):]]
	allowed := "+.0123456789"
	if number == text {
		allowed += "-eE"
	}
	value, err := strconv.ParseFloat(number, 64)
	if !known || err != nil || value < 0 || strings.Trim(number, allowed) != "" {
		return 0, false
	}
	if scale < 1 {
		value /= math.Round(1 / scale) // A thousandth has no exact binary form.
	} else {
		value *= scale
	}
	if value >= math.MaxInt64 {
		return math.MaxInt64, true
	}
	return int64(math.Ceil(value)), true
}
