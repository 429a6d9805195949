package sysctl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/crishim/crishim/internal/sysctl/kernel"
	"github.com/crishim/crishim/pkg/errors"
)

const (
	field      = "securityContext.sysctls"
	fixValue   = "Correct the value in " + field + "."
	fixRemove  = "Remove it from " + field + "."
	fixOnNode  = "Remove it from " + field + " and set it on the node."
	fixModule  = "Correct the name in " + field + ", or load the kernel module that has this key on the node."
	fixSeveral = "Correct or remove these entries in " + field + "."
)

func (e *entry) fail(reason errors.Reason, fix, format string, args ...any) {
	e.Outcome, e.Reason, e.Fix = Fails, reason, fix
	e.Cause = "sysctl " + show(e.Key) + " " + fmt.Sprintf(format, args...) + "."
}

func (e *entry) unchecked(why string) {
	e.Outcome, e.Cause = Unchecked, "sysctl "+show(e.Key)+" was not checked: "+why+"."
}

// taken records a value of which the kernel consumed so many bytes.
func (e *entry) taken(consumed int, stored string, readable bool) {
	given := strings.Join(strings.Fields(e.Value), " ")
	var what string
	switch {
	case given == "":
		what = "which the kernel ignores"
	case strings.TrimSpace(e.Value[consumed:]) != "":
		what = "of which the kernel ignores " + quote(strings.TrimSpace(e.Value[consumed:]))
	case readable && stored != given && !respelled[e.name]:
		what = "which the kernel stores as " + quote(stored)
	default:
		e.Outcome = Accepted
		return
	}
	e.Outcome, e.Fix = Altered, fixValue
	e.Cause = fmt.Sprintf("sysctl %s is %s, %s.", show(e.Key), quote(e.Value), what)
}

func (e *entry) invalid(takes, correction string) {
	if takes != "" {
		takes = ": it takes " + takes
	}
	if correction != "" {
		takes += " (did you mean " + quote(correction) + "?)"
	}
	e.fail(errors.InvalidSysctl, fixValue, "is %s, which %s refuses%s", quote(e.Value), e.thisKernel(), takes)
}

// conflict words a clash with the other key of a couple, "which <partnerIs>".
func (e *entry) conflict(c couple, partnerIs string) {
	rule := "may not be above"
	if e.name == c.high.key {
		rule = "may not be below"
	}
	partner := c.partner(e.name).key
	e.ConflictsWith = partner
	if e.name == portRange {
		rule = "may not start below"
	} else if partner == portRange {
		rule += " the start of"
	}
	e.fail(errors.InvalidSysctl, "Set both keys, to values that agree, in "+field+".",
		"is %s, but %s %s, which %s", quote(e.Value), rule, partner, partnerIs)
}

func (e *entry) readOnly() {
	e.fail(errors.InvalidSysctl, fixRemove, "is read-only: it reports a value and takes none")
}

func (e *entry) notNamespaced() {
	if e.name == "kernel.hostname" {
		e.fail(errors.SysctlNotNamespaced, "Use the pod's hostname field instead.", "is set by the runtime, and not allowed as a sysctl")
		return
	}
	e.fail(errors.SysctlNotNamespaced, fixOnNode, "can only be set for the whole node, not for one pod")
}

func (e *entry) sharesHost(namespace, option string) {
	e.fail(errors.SysctlNotNamespaced, "Remove it from "+field+" and set it on the node, or turn off "+option+".",
		"would change the node, whose %s namespace the pod shares (%s: true)", namespace, option)
}

func (e *entry) unknown(candidates []string) {
	missing := "does not exist in " + e.thisKernel()
	if version, ok := removedIn[e.name]; ok {
		e.fail(errors.UnknownSysctl, fixRemove, "%s: Linux %s removed it", missing, version)
		return
	}
	if version, ok := addedIn[e.name]; ok && olderThan(e.kernelRelease(), version) {
		e.fail(errors.UnknownSysctl, "Remove it from "+field+", or use a node with a newer kernel.", "%s: Linux %s added it", missing, version)
		return
	}
	if near := nearest(e.name, slices.AppendSeq(candidates, maps.Keys(nodeOnly))); near != "" {
		missing += "; the nearest key is " + show(near)
	}
	e.fail(errors.UnknownSysctl, "Correct the name in "+field+", or remove it.", "%s", missing)
}

// summarize makes one diagnosis of failing keys. The first gives the reason.
// Where whole sentences do not fit, later keys are only named, then counted.
func summarize(failed []Finding) errors.Diagnosis {
	d := errors.Diagnosis{Reason: failed[0].Reason, Class: errors.ClassSpec, Fix: failed[0].Fix}
	if len(failed) > 1 {
		d.Fix = fixSeveral
	}
	room := errors.MaxMessageBytes - len(d.Reason) - len(": ") - len(" ") - len(d.Fix)
	// No more than this many of the shortest sentences or names fit.
	const mostTold, mostNamed = 16, 128
	told, named := min(len(failed), mostTold), min(len(failed), mostNamed)
	for d.Cause = causeOf(failed, told, named); len(d.Cause) > room && named > 1; d.Cause = causeOf(failed, told, named) {
		if told > 1 {
			told--
		} else {
			named--
		}
	}
	return d
}

func causeOf(failed []Finding, told, named int) string {
	var sentences, others []string
	for _, f := range failed[:told] {
		sentences = append(sentences, f.Cause)
	}
	for _, f := range failed[told:named] {
		others = append(others, show(f.Key))
	}
	if rest := len(failed) - named; rest > 0 {
		others = append(others, fmt.Sprintf("%d more", rest))
	}
	if len(others) > 0 {
		sentences = append(sentences, "Also refused: "+strings.Join(others, ", ")+".")
	}
	return strings.Join(sentences, " ")
}

func (e *entry) kernelRelease() string { return cmp.Or(e.release, kernel.Release()) }

func (e *entry) thisKernel() string {
	if e.release != "" {
		return "the profiled node's kernel (" + e.release + ")"
	}
	if release := kernel.Release(); release != "" {
		return "this node's kernel (" + release + ")"
	}
	return "this node's kernel"
}

// olderThan compares the major and minor numbers of two kernel versions.
func olderThan(release, version string) bool {
	var a, b [2]int
	if _, err := fmt.Sscanf(release+" ", "%d.%d", &a[0], &a[1]); err != nil {
		return false
	}
	if _, err := fmt.Sscanf(version+" ", "%d.%d", &b[0], &b[1]); err != nil {
		return false
	}
	return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) < 0
}

// show and quote keep one long key or value from crowding out the rest.
func show(key string) string    { return errors.Printable(shorten(key, 100)) }
func quote(value string) string { return strconv.Quote(shorten(value, 48)) }

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
