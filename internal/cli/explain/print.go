package explain

import (
	"cmp"
	"strings"

	"github.com/crishim/crishim/internal/cli/output"
	"github.com/crishim/crishim/pkg/errors"
)

func classLabel(class errors.Class) output.Span {
	switch class {
	case spec:
		return output.Red.Of(" (spec: a manifest or the image has to change)")
	case node:
		return output.Yellow.Of(" (node: needs a change on a node)")
	case transient:
		return output.Cyan.Of(" (transient: may pass by itself)")
	default:
		return output.Span{}
	}
}

// Print adds the answer to a page, under whom it is about, if anyone.
func (a Answer) Print(p *output.Page, who string) {
	class := classLabel(a.Class)
	if a.Unconfirmed {
		class.Text = " (" + string(a.Class) + ", unconfirmed)"
	}
	if who != "" {
		who += ": "
	}
	p.Heading(output.Bold.Of(who), class.Colour.Of(cmp.Or(string(a.Reason), string(errors.ClassUnknown))), output.Plain.Of(class.Text))
	cause, fix := a.Parts()
	p.Detail("", cause)
	p.Detail("Fix: ", fix)
	p.Detail("Runtime said: ", a.RuntimeSaid)
}

// Parts is the cause and the fix. The daemon's messages hold both, and are parted
// at the first sentence that gives an order.
func (a Answer) Parts() (cause, fix string) {
	if a.Fix != "" {
		return a.Cause, a.Fix
	}
	message := a.Cause
	at := len(message)
	for verb := range strings.FieldsSeq("Add Build Change Check Choose Correct Give Install Load Lower Make Mount Pull Put Raise Remove Run Save Set Use Write") {
		if found := strings.Index(message, ". "+verb+" "); found >= 0 {
			at = min(at, found+1)
		}
	}
	if found := strings.Index(message, ". If this lasts, "); found >= 0 {
		at = min(at, found+1)
	}
	return message[:at], strings.TrimSpace(message[at:])
}

// Who names the pod and container, or the other object.
func (p Problem) Who() string {
	who := strings.TrimPrefix(p.Namespace+"/"+p.Pod+p.Object, "/")
	if p.Container != "" {
		who = strings.TrimPrefix(who+", container "+p.Container, ", ")
	}
	return who
}
