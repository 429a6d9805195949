package errors

// Reasons about a program that ran and then failed.
const (
	PermissionDenied           Reason = "PermissionDenied"
	ReadOnlyFilesystem         Reason = "ReadOnlyFilesystem"
	MissingCapability          Reason = "MissingCapability"
	PrivilegeEscalationBlocked Reason = "PrivilegeEscalationBlocked"
)

func programRecords() []record {
	return []record{
		{
			reason: PermissionDenied, class: ClassSpec, stages: atExit, systems: onLinux, advisory: true,
			meaning: "The program complained about a file whose owner and mode do shut out the container's user.",
			fix:     "Set securityContext.runAsUser to the file's owner, or mount a volume there.",
		},
		{
			reason: ReadOnlyFilesystem, class: ClassSpec, stages: atExit, systems: onLinux, advisory: true,
			meaning: "The program tried to write where readOnlyRootFilesystem or a read-only volume forbids it.",
			fix:     "Mount an emptyDir there.",
		},
		{
			reason: MissingCapability, class: ClassSpec, stages: atExit, systems: onLinux, advisory: true,
			meaning: "The program was refused an operation that needs a capability which it does not have.",
			fix:     "Add the capability in securityContext.capabilities.add, or configure the program not to need it.",
		},
		{
			reason: PrivilegeEscalationBlocked, class: ClassSpec, stages: atExit, systems: onLinux, advisory: true,
			meaning: "The program relies on a setuid helper such as sudo, which allowPrivilegeEscalation: false disables.",
			fix:     "Run the program without the helper, or allow privilege escalation.",
		},
	}
}
