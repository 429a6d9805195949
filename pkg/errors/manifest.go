package errors

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	// leastMemory is below what any runtime has started a process in: page
	// tables and kernel stacks alone take more.
	leastMemory = 128 << 10
	// maxStringBytes is the kernel's MAX_ARG_STRLEN with 4 KiB pages. It counts
	// the name, the equals sign and the final NUL.
	maxStringBytes = 128 << 10
)

// CheckMemoryLimit judges a Linux container's memory limit, rounded up to whole
// bytes as the kubelet does. written is the quantity in the manifest, or empty
// if that is not at hand. A limit that may work gives the zero Diagnosis.
func CheckMemoryLimit(bytes int64, written string) Diagnosis {
	if bytes <= 0 || bytes >= leastMemory {
		return Diagnosis{}
	}
	d := Diagnosis{Reason: MemoryLimitTooLow, Class: ClassSpec, Fix: "Raise resources.limits.memory: the runtime alone needs a few Mi."}
	size := strconv.FormatInt(bytes, 10) + " bytes"
	switch {
	case bytes == 1:
		size = "1 byte"
	case bytes%1024 == 0:
		size = strconv.FormatInt(bytes/1024, 10) + "Ki"
	}
	d.Cause = fmt.Sprintf("The memory limit is %s, too little to start any process.", size)
	if number, milli := strings.CutSuffix(written, "m"); milli {
		d.Cause = fmt.Sprintf("The memory limit %s comes to %s: the suffix m means thousandths of a byte.", written, size)
		d.Fix = fmt.Sprintf("Write %sMi in resources.limits.memory.", number)
	} else if bytes%1024 != 0 {
		d.Fix = "Write mebibytes as Mi in resources.limits.memory, as in 128Mi: the suffix m means thousandths of a byte, and a bare number means bytes."
	}
	return d
}

// CheckEnvironment judges one variable of a Linux container on a kernel with
// 4 KiB pages. The diagnosis never holds the value. A variable that can be
// passed gives the zero Diagnosis.
func CheckEnvironment(name, value string) Diagnosis {
	d := Diagnosis{Reason: InvalidEnvironment, Class: ClassSpec}
	name, _, _ = strings.Cut(name, "=")
	switch {
	case strings.ContainsRune(value, 0):
		d.Cause = fmt.Sprintf("The environment variable %s holds a NUL byte, which no process can be given.", clip(name, 200))
		d.Fix = "Mount binary data as a file, or encode it, for example as base64."
	case len(name)+len("=")+len(value) >= maxStringBytes:
		d.Cause = fmt.Sprintf("The environment variable %s is too large: the kernel takes at most 128 KiB for one variable.", clip(name, 200))
		d.Fix = "Mount the value as a file instead."
	default:
		return Diagnosis{}
	}
	return d
}
