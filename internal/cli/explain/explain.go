// Package explain says why a pod is stuck, from a pasted error, from pod
// objects as kubectl prints them, or from evidence on the node.
package explain

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/crishim/crishim/pkg/errors"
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
	// Unconfirmed says that Cause lists causes which only evidence can tell apart.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// Problem is an answer about a pod, or about one of its containers.
type Problem struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container,omitempty"`
	Answer
}

// Report is the result for a number of pods.
type Report struct {
	Problems []Problem `json:"problems"`
	Pods     int       `json:"pods"`
	Stuck    int       `json:"stuck"`
	// Starting pods are too young to be called stuck.
	Starting int `json:"starting"`
}

func (r *Report) add(problems []Problem) {
	r.Pods++
	if len(problems) > 0 {
		r.Stuck++
		r.Problems = append(r.Problems, problems...)
	}
}

func answerOf(d errors.Diagnosis) Answer {
	return Answer{Reason: d.Reason, Class: d.Class, Message: d.Message(), Cause: d.Cause, Fix: d.Fix, RuntimeSaid: d.RuntimeSaid}
}

func say(reason errors.Reason, class errors.Class, cause, fix string) Answer {
	return answerOf(errors.Diagnosis{Reason: reason, Class: class, Cause: cause, Fix: fix})
}

// Text explains a runtime's error with no other evidence.
func Text(text string) Answer {
	if answer, ok := recognise(text); ok {
		return answer
	}
	return say("", errors.ClassUnknown, "No rule matches this text.",
		"Paste the whole error, as kubectl describe pod shows it, or run crishim explain NAMESPACE/POD on the pod's node.")
}

func recognise(text string) (Answer, bool) {
	if answer, ok := ownWords(text); ok {
		return answer, true
	}
	if suspect := errors.Explain(text); suspect.Known() {
		answer := answerOf(suspect.Diagnosis)
		answer.Unconfirmed = suspect.Unconfirmed
		return answer, true
	}
	if at := schedulerVerdict().FindStringIndex(text); at != nil {
		line, _, _ := strings.Cut(text[at[0]:], "\n")
		return unschedulable(line), true
	}
	return Answer{}, false
}

// ownWords recognises an error that crishim has already described from
// evidence, which says more than the runtime's text at its end.
func ownWords(text string) (Answer, bool) {
	first, found := len(text), errors.Entry{}
	for _, entry := range errors.Catalogue() {
		label := string(entry.Reason) + ": "
		at := strings.Index(text, label)
		if at >= 0 && at < first && (at == 0 || strings.ContainsRune(" \t\n\"", rune(text[at-1]))) {
			first, found = at, entry
		}
	}
	if found.Reason == "" {
		return Answer{}, false
	}
	message, _, _ := strings.Cut(text[first+len(found.Reason)+len(": "):], "\n")
	// Ours are whole sentences. Other programs use words such as PermissionDenied too.
	if found.Advisory || !strings.Contains(message, ". ") {
		return Answer{}, false
	}
	return described(found.Reason, found.Class, strings.ReplaceAll(message, `\"`, `"`)), true
}

// described wraps a message that crishim wrote, which holds its own fix.
func described(reason errors.Reason, class errors.Class, message string) Answer {
	cause, said, _ := strings.Cut(strings.TrimSpace(message), " Runtime said: ")
	return answerOf(errors.Diagnosis{Reason: reason, Class: class, Cause: cause, RuntimeSaid: said})
}

// Reasons lists every reason that crishim prints.
func Reasons() []errors.Entry {
	return slices.Concat(errors.FullCatalogue(), clusterReasons)
}

// Reason finds a reason's entry, in any letter case.
func Reason(name string) (errors.Entry, bool) {
	for _, entry := range Reasons() {
		if strings.EqualFold(string(entry.Reason), name) {
			return entry, true
		}
	}
	return errors.Entry{}, false
}

// NearReason is the reason that a word is probably a slip for, or empty.
func NearReason(word string) errors.Reason {
	const mostEdits, longest = 2, 64
	if len(word) > longest {
		return ""
	}
	for _, entry := range Reasons() {
		if levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(string(entry.Reason))) <= mostEdits {
			return entry.Reason
		}
	}
	return ""
}
