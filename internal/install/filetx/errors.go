package filetx

import (
	"fmt"
)

// LayoutError says that crishim cannot tell how this node configures its
// kubelet, or cannot change that safely.
type LayoutError struct{ Cause string }

func (e *LayoutError) Error() string { return e.Cause }

// UnknownLayout makes a LayoutError.
func UnknownLayout(format string, args ...any) error {
	return &LayoutError{Cause: fmt.Sprintf(format, args...)}
}
