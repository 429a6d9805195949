package explain

import (
	"slices"
	"strings"

	"github.com/crishim/crishim/pkg/errors"
)

// passedBy lists the events that show that a warning is over.
func passedBy(warning string) []string {
	switch warning {
	case "FailedScheduling":
		return []string{"Scheduled"}
	case "FailedAttachVolume":
		return []string{"SuccessfulAttachVolume", "FailedCreatePodSandBox", "Pulling", "Pulled"}
	case "FailedMount", "FailedMapVolume":
		return []string{"FailedCreatePodSandBox", "Pulling", "Pulled"}
	case "FailedCreatePodSandBox", "NetworkNotReady":
		return []string{"Pulling", "Pulled"}
	case "FailedCreate":
		return []string{"SuccessfulCreate"}
	case "ProvisioningFailed":
		return []string{"ProvisioningSucceeded"}
	}
	return nil
}

// current keeps the warnings that no later event shows to be over. Of those that
// each repeat the whole state, it keeps the last.
func current(events []event) (warnings []event) {
	later := map[string]bool{}
	for _, ev := range slices.Backward(events) {
		over := slices.ContainsFunc(passedBy(ev.reason), func(reason string) bool { return later[reason] }) ||
			(later[ev.reason] && slices.Contains([]string{"FailedScheduling", "FailedCreate", "FailedCreatePodSandBox", "ProvisioningFailed"}, ev.reason))
		if ev.warning && !over {
			warnings = append(warnings, ev)
		}
		later[ev.reason] = true
	}
	slices.Reverse(warnings)
	return warnings
}

// echo reports an event that only says that something has failed, and which reason that stands for.
func echo(ev event) (errors.Reason, bool) {
	name, isError := strings.CutPrefix(ev.message, "Error: ")
	switch {
	case strings.HasPrefix(ev.message, "Back-off restarting"):
		return crashLoop, true
	case strings.Contains(ev.message, "nable to attach or mount volumes"):
		return FailedMount, true
	case isError && len(name) < longestReason:
		entry, known := errors.LookupAny(errors.Reason(name))
		return entry.Reason, known
	}
	return "", false
}

// warnings explains each different warning. Where none names a cause, one echo stands for them.
func (e *Explainer) warnings(events []event) []Problem {
	var causes, echoes []Problem
	for _, ev := range current(events) {
		if reason, ok := echo(ev); ok {
			answer, known := kubernetesWords(ev.message)
			if !known {
				answer = Say(reason, "", "", "")
			}
			echoes = []Problem{{Container: ev.container, Answer: answer}}
			continue
		}
		answer, ok := e.recognise(ev.message)
		if ev.reason == "FailedPreStopHook" {
			answer, ok = Say("FailedPreStopHook", "", "", "").With(MayPass), true
		}
		if entry, known := errors.LookupAny(errors.Reason(ev.reason)); !ok && known {
			answer, ok = Say(entry.Reason, errors.ClassUnknown, Sentence(errors.Innermost(ends(ev.message, 4<<10))), ""), true
		}
		if ok {
			causes = appendNew(causes, Problem{Container: ev.container, Answer: answer})
		}
	}
	if len(causes) == 0 {
		return echoes
	}
	return causes
}

// Warnings explains the events of an object that is not at hand, or is no pod.
func (e *Explainer) Warnings(events *Events, object Reference) []Problem {
	problems := e.warnings(events.of(object))
	for i := range problems {
		if problems[i].Namespace = object.Namespace; strings.EqualFold(object.Kind, "pod") || object.Kind == "" {
			problems[i].Pod = object.Name
		} else {
			problems[i].Object = strings.ToLower(object.Kind) + "/" + object.Name
		}
	}
	return problems
}

// appendNew leaves out a cause that is there already. One that comes for two containers names neither.
func appendNew(problems []Problem, added Problem) []Problem {
	i := slices.IndexFunc(problems, func(p Problem) bool { return p.Reason == added.Reason && p.Cause == added.Cause })
	if i < 0 {
		return append(problems, added)
	}
	if problems[i].Container != added.Container {
		problems[i].Container = ""
	}
	return problems
}

// Refusal explains why a controller could not create a pod.
func Refusal(message string) Answer {
	if answer, ok := kubernetesWords("Error creating: " + message); ok {
		return answer
	}
	return Say(FailedCreate, errors.ClassUnknown, Sentence(message), "")
}
