package explain

import (
	"slices"
	"strings"

	"github.com/crishim/crishim/pkg/errors"
)

const (
	// longestMessage bounds one message. Of a longer one, both ends are read.
	longestMessage = 32 << 10
	// mostMatched bounds the different messages that one Explainer gives to the
	// runtime's rules, which take thousands of times as long as reading them.
	mostMatched = 1 << 20
)

// Explainer applies the rules, once for each different message. Its zero value is ready for use.
type Explainer struct {
	// answers has no reason for a message that no rule knows.
	answers map[string]Answer
	matched int
	// Partial says that some of the input was past a limit, and was not examined.
	Partial bool
}

// recognise explains one message.
func (e *Explainer) recognise(message string) (Answer, bool) {
	const mostRemembered = 10_000
	message = ends(message, longestMessage)
	answer, seen := e.answers[message]
	if !seen {
		if e.answers == nil || len(e.answers) == mostRemembered {
			e.answers = map[string]Answer{}
		}
		if found, ok := e.applyRules(message); ok {
			answer = found
		}
		e.answers[message] = answer
	}
	return answer, answer.Reason != ""
}

// applyRules begins with whoever wrapped an error, who knows more of it than its
// last words do: a probe's timeout is not the runtime's.
func (e *Explainer) applyRules(message string) (Answer, bool) {
	plain := unescaped(message)
	if answer, ok := ownWords(plain); ok {
		return answer, true
	}
	if answer, ok := kubernetesWords(plain); ok {
		return answer, true
	}
	if verdict, ok := schedulerVerdict(plain); ok {
		return Unscheduled(verdict, nil), true
	}
	suspect := e.suspect(message)
	if image, pulling := pulledImage(plain); pulling && !aboutPulls(suspect.Reason) {
		return Say(pullFailed, "", "The image "+image+" could not be pulled: "+Sentence(errors.Innermost(message)), ""), true
	}
	answer := Of(suspect.Diagnosis)
	answer.Unconfirmed = suspect.Unconfirmed
	return answer.With(outlookOf(answer)), suspect.Known()
}

func (e *Explainer) suspect(message string) errors.Suspect {
	if e.matched += len(message); e.matched > mostMatched {
		e.Partial = true
		return errors.Suspect{}
	}
	return errors.Explain(message)
}

func outlookOf(answer Answer) Outlook {
	// A mistyped host looks like this too.
	if answer.Reason == errors.RegistryNameNotResolved && strings.Contains(answer.Cause, "does not know") {
		return Doubtful
	}
	// Without crishim these two keys are refused or taken by the luck of their order.
	if answer.Outlook == Lasts && (strings.Contains(answer.RuntimeSaid, "ip_local_port_range") || strings.Contains(answer.RuntimeSaid, "ip_unprivileged_port_start")) {
		return Doubtful
	}
	return answer.Outlook
}

func aboutPulls(reason errors.Reason) bool {
	entry, _ := errors.Lookup(reason)
	return entry.OccursAt(errors.StagePull, "linux") || entry.OccursAt(errors.StagePull, "windows") ||
		slices.Contains([]errors.Reason{errors.WrongArchitecture, errors.NodeDiskFull, errors.SandboxImagePullFailed, errors.SandboxImageUnusable}, reason)
}

func pulledImage(message string) (image string, ok bool) {
	for _, lead := range []string{`ailed to pull image "`, `failed to pull and unpack image "`} {
		if _, rest, found := strings.Cut(message, lead); found {
			image, _, ok = strings.Cut(rest, `"`)
			return image, ok
		}
	}
	return "", false
}

// unescaped undoes the quoting and folding that logs, JSON and YAML add.
func unescaped(message string) string {
	var plain strings.Builder
	for piece := range strings.SplitAfterSeq(strings.Join(strings.Fields(message), " "), `"`) {
		if before, quoted := strings.CutSuffix(piece, `"`); quoted {
			piece = strings.TrimRight(before, `\`) + `"`
		}
		plain.WriteString(piece)
	}
	return plain.String()
}

// ownWords recognises an error that crishim has already described from
// evidence, which says more than the runtime's text at its end.
func ownWords(text string) (Answer, bool) {
	for rest := text; ; {
		before, after, found := strings.Cut(rest, ": ")
		if !found {
			return Answer{}, false
		}
		rest = after
		word := before[strings.LastIndexAny(before, ` "[`)+1:]
		if word == "" || word[0] < 'A' || word[0] > 'Z' {
			continue
		}
		// Ours are whole sentences. Other programs use words such as PermissionDenied too.
		if entry, ok := errors.Lookup(errors.Reason(word)); ok && string(entry.Reason) == word && !entry.Advisory {
			// A log line goes on after the message's closing quote.
			message, _, _ := strings.Cut(after, `" pod="`)
			answer := described(entry, message)
			// The daemon retries a failed sandbox only while it has no proof.
			if strings.Contains(text, "create pod sandbox") && answer.Outlook == Lasts {
				answer.Outlook = Doubtful
			}
			return answer, strings.Contains(after, ". ")
		}
	}
}

// described wraps a message that crishim wrote, which holds its own fix.
func described(entry errors.Entry, message string) Answer {
	cause, said, _ := strings.Cut(strings.TrimSpace(message), " Runtime said: ")
	class := entry.Class
	// Daemons that wrote no note are known by what they tell the node's admin to do.
	if class == errors.ClassSpec && slices.ContainsFunc([]string{
		errors.NodeFaultNote, "containerd's configuration", "containerd's runtime handler", "Load the module on the node",
		"Install the module", "to that list on the node", "the node's security policy",
	}, func(phrase string) bool { return strings.Contains(cause, phrase) }) {
		class = errors.ClassNode
	}
	answer := Of(errors.Diagnosis{Reason: entry.Reason, Class: class, Cause: cause, RuntimeSaid: said, Advisory: entry.Advisory})
	return answer.With(outlookOf(answer))
}
