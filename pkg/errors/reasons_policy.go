package errors

// Reasons about what crishim itself decides.
const (
	StartDeadlineExceeded Reason = "StartDeadlineExceeded"
	SingletonHeld         Reason = "SingletonHeld"
)

func policyRecords() []record {
	return []record{
		{
			reason: StartDeadlineExceeded, class: ClassNode, stages: atSandbox | atCreate, systems: onLinux | onWindows,
			meaning: "Creating the sandbox or container has failed again and again for longer than --stuck-deadline.",
			fix:     "Act on the last error, which the message quotes.",
		},
		{
			reason: SingletonHeld, class: ClassTransient, stages: atSandbox, systems: onLinux | onWindows,
			meaning: "Another pod on this node holds the same crishim/singleton annotation.",
			fix:     "The pod starts once that one has stopped.",
		},
	}
}
