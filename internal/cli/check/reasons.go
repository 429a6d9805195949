package check

import "github.com/crishim/crishim/pkg/errors"

// Reasons that only a manifest can have. The daemon never reports them.
const (
	NotChecked         errors.Reason = "NotChecked"
	SysctlForbidden    errors.Reason = "SysctlForbidden"
	SysctlValueAltered errors.Reason = "SysctlValueAltered"
	SysctlOrderMatters errors.Reason = "SysctlOrderMatters"
	UnquotedValue      errors.Reason = "UnquotedValue"
	MemoryInMillibytes errors.Reason = "MemoryInMillibytes"
)

const (
	fixOrder  = "Run crishim on the node, which writes them in an order that works."
	fixUnsafe = "Add the key to allowedUnsafeSysctls in the kubelet's configuration, or remove it from securityContext.sysctls."
)

// Catalogue describes those reasons.
func Catalogue() []errors.Entry {
	return []errors.Entry{
		{Reason: NotChecked, Class: errors.ClassUnknown,
			Meaning: "crishim check could not settle this field. It may work or fail.",
			Fix:     "Start the pod on a node with crishim, which explains a failure."},
		{Reason: SysctlForbidden, Class: errors.ClassNode,
			Meaning: "The kubelet turns away a pod with a sysctl that is neither on its safe list nor in allowedUnsafeSysctls.", Fix: fixUnsafe},
		{Reason: SysctlValueAltered, Class: errors.ClassSpec,
			Meaning: "The pod starts, but the kernel ignores the sysctl's value, cuts it short or stores another.",
			Fix:     "Write the value as the kernel stores it."},
		{Reason: SysctlOrderMatters, Class: errors.ClassTransient,
			Meaning: "The sysctls are valid in one order only, and the runtime writes them in random order, so the pod starts by luck.", Fix: fixOrder},
		{Reason: UnquotedValue, Class: errors.ClassSpec,
			Meaning: "A sysctl's value is a number or a switch, and the API server takes only a string.", Fix: "Put the value in quotes."},
		{Reason: MemoryInMillibytes, Class: errors.ClassSpec,
			Meaning: "An amount of memory ends in m, which means thousandths of a byte.", Fix: "Write mebibytes as Mi."},
	}
}
