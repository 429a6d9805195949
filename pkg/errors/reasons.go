package errors

// Reasons that crishim reports. Each name is a promise to users.
const (
	InvalidSysctl         Reason = "InvalidSysctl"
	UnknownSysctl         Reason = "UnknownSysctl"
	SysctlNotNamespaced   Reason = "SysctlNotNamespaced"
	MemoryLimitTooLow     Reason = "MemoryLimitTooLow"
	UnsupportedOnWindows  Reason = "UnsupportedOnWindows"
	StartDeadlineExceeded Reason = "StartDeadlineExceeded"
	SingletonHeld         Reason = "SingletonHeld"
)
