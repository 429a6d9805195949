// Package explain says why pods are stuck, from pasted text or from pods and
// their events. It reads nothing by itself.
package explain

import (
	"cmp"
	"strings"
	"time"

	"github.com/crishim/crishim/pkg/errors"
)

// Outlook says whether it is worth waiting for a fault to pass.
type Outlook int

// The outlooks, from the best to the worst.
const (
	// MayPass is what a cluster often mends by itself, or may be about to.
	MayPass Outlook = iota
	// Doubtful is usually a mistake, though what it lacks may be on its way.
	Doubtful
	// Lasts until someone changes the workload.
	Lasts
)

// Answer explains one failure.
type Answer struct {
	Reason errors.Reason `json:"reason"`
	Class  errors.Class  `json:"class"`
	// Message is the cause, the fix and the runtime's text on one line.
	Message     string `json:"message"`
	Cause       string `json:"cause"`
	Fix         string `json:"fix,omitempty"`
	RuntimeSaid string `json:"runtimeSaid,omitempty"`
	// Unconfirmed says that only evidence can settle the cause.
	Unconfirmed bool    `json:"unconfirmed,omitempty"`
	Outlook     Outlook `json:"-"`
	// Needs is the Secret, ConfigMap or claim that is missing or lacks a key, as in Secret/db.
	Needs string `json:"-"`
}

// Problem is an answer about a pod, one of its containers, or another object.
type Problem struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container,omitempty"`
	// Object is set in place of Pod, as in replicaset/web-5d4f.
	Object string `json:"object,omitempty"`
	Answer
	// Idle marks a pod that shows no fault, and has only been waiting since IdleSince.
	Idle      bool      `json:"-"`
	IdleSince time.Time `json:"-"`
	// guessed says that the event behind it names no container.
	guessed bool
}

// Report is the result for a number of pods.
type Report struct {
	Problems []Problem `json:"problems"`
	Pods     int       `json:"pods"`
	Stuck    int       `json:"stuck"`
	// Starting pods are too young to be called stuck.
	Starting int `json:"starting"`
}

// Add counts one pod with its problems.
func (r *Report) Add(problems []Problem) {
	r.Pods++
	if len(problems) > 0 {
		r.Stuck++
		r.Problems = append(r.Problems, problems...)
	}
}

// Of is a diagnosis as an answer.
func Of(d errors.Diagnosis) Answer {
	answer := Answer{Reason: d.Reason, Class: d.Class, Cause: d.Cause, Fix: d.Fix, RuntimeSaid: d.RuntimeSaid}
	switch {
	case d.Advisory:
		answer.Outlook = Doubtful
	case d.Class == errors.ClassSpec:
		answer.Outlook = Lasts
	}
	return answer.Reworded(d.Cause, d.Fix)
}

// Say makes an answer. An empty class, cause or fix stands for the reason's usual one.
func Say(reason errors.Reason, class errors.Class, cause, fix string) Answer {
	entry, _ := errors.LookupAny(reason)
	return Of(errors.Diagnosis{
		Reason: reason, Class: cmp.Or(class, entry.Class, errors.ClassUnknown),
		Cause: cmp.Or(cause, entry.Meaning, "Kubernetes gives no message."), Fix: cmp.Or(fix, entry.Fix, "Look at the pod's events."),
	})
}

// Reworded is the answer with another cause and fix.
func (a Answer) Reworded(cause, fix string) Answer {
	const longest = 2 << 10
	a.Cause, a.Fix, a.RuntimeSaid = ends(cause, longest), ends(fix, longest), ends(a.RuntimeSaid, longest)
	// With no class, since the cause already says what there is to say of it.
	a.Message = errors.Diagnosis{Reason: a.Reason, Cause: a.Cause, Fix: a.Fix, RuntimeSaid: a.RuntimeSaid}.Message()
	return a
}

// With is the answer with another outlook.
func (a Answer) With(outlook Outlook) Answer {
	a.Outlook = outlook
	return a
}

// Sentence ends another program's text with a full stop.
func Sentence(text string) string {
	if text = strings.TrimSpace(text); text == "" || strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}

// ends keeps both ends of a text that is too long.
func ends(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+" ... "+text[len(text)-limit/2:], "")
}
