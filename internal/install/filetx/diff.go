package filetx

import (
	"fmt"
)

// Verb says what the change does, for the output.
func (c *Change) Verb() string {
	switch {
	case !c.Before.Exists:
		return "Created"
	case !c.After.Exists:
		return "Removed"
	default:
		return "Changed"
	}
}

// Shown is the content as a diff shows it.
func (c Content) Shown() string {
	text, _, err := Decode(c.Data)
	switch {
	case c.Link != "":
		return "(link to " + c.Link + ")\n"
	case err != nil || len(c.Data) > maxTextBytes:
		return fmt.Sprintf("(%d bytes, SHA-256 %s)\n", len(c.Data), Digest(c.Data))
	default:
		return text
	}
}
