package manifest

import (
	"math"
	"strconv"
	"strings"
)

var quantitySuffixes = map[string]float64{
	"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18,
	"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50, "Ei": 1 << 60,
}

// ParseQuantity reads a Kubernetes quantity that is not negative, rounded up to
// a whole number. apimachinery's parser would add 2 MiB to the daemon's memory.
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
