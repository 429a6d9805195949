package errors

// Reasons about the pod's sysctls.
const (
	SysctlNotNamespaced Reason = "SysctlNotNamespaced"
	UnknownSysctl       Reason = "UnknownSysctl"
	InvalidSysctl       Reason = "InvalidSysctl"
)

func sysctlRecords() []record {
	return []record{
		{
			reason: SysctlNotNamespaced, class: ClassSpec, stages: atSandbox, systems: onLinux,
			meaning: "The sysctl can only be set for the whole node, or the pod shares the node's namespace for it.",
			fix:     "Remove it from securityContext.sysctls and set it on the node, or turn off hostNetwork or hostIPC.",
			rules: []rule{{
				tier:  tierSysctl,
				parse: sysctlFault(func(e SysctlError) bool { return e.Problem == SysctlTurnedAway }),
				cause: "The sysctl {} cannot be set for this pod alone.",
			}, {
				tier:     tierSysctl,
				parse:    sysctlFault(func(e SysctlError) bool { return e.Problem == SysctlLocked && !e.addedByContainerd() }),
				cause:    "The runtime may not write the sysctl {}.",
				possible: []string{"it is read-only outside the node's own namespace", "the pod or the node runs in a user namespace"},
			}},
		},
		{
			reason: UnknownSysctl, class: ClassSpec, stages: atSandbox, systems: onLinux,
			meaning: "The node's kernel has no sysctl of that name.",
			fix:     "Correct the name in securityContext.sysctls, or run the pod on a kernel that has it.",
			rules: []rule{{
				tier:  tierSysctl,
				class: ClassNode,
				parse: sysctlFault(func(e SysctlError) bool {
					return e.addedByContainerd() && (e.Problem == SysctlMissing || e.Problem == SysctlLocked)
				}),
				cause:    "The node does not let the runtime set the sysctl {}.",
				possible: []string{"containerd sets it for every pod, and the kernel is too old or the node is itself a container", "the pod sets it on such a node"},
				fix:      "Upgrade the kernel, or turn off enable_unprivileged_ports and enable_unprivileged_icmp in containerd's configuration.",
			}, {
				tier:     tierSysctl,
				parse:    sysctlFault(func(e SysctlError) bool { return e.Problem == SysctlMissing && !e.Writing }),
				cause:    "The pod's namespaces have no sysctl {}.",
				possible: []string{"the name is misspelt", "the kernel is too old, or lacks the module", "it exists only for the whole node"},
			}},
		},
		{
			reason: InvalidSysctl, class: ClassSpec, stages: atSandbox, systems: onLinux,
			meaning: "The node's kernel refuses a sysctl's value, alone or together with another of the pod's.",
			fix:     "Correct the value in securityContext.sysctls.",
			rules: []rule{{
				tier:     tierSysctl,
				class:    ClassTransient,
				parse:    sysctlFault(func(e SysctlError) bool { return e.Problem == SysctlBadValue && e.dependsOnAnother() }),
				cause:    "The kernel refused the value of the sysctl {}.",
				possible: []string{"the value is malformed or out of range", "it depends on another sysctl, and the runtime writes them in random order"},
			}, {
				tier:  tierSysctl,
				parse: sysctlFault(func(e SysctlError) bool { return e.Problem == SysctlBadValue || e.Problem == SysctlMissing }),
				cause: "The kernel refused the value of the sysctl {}.",
			}},
		},
	}
}
