package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/crishim/crishim/internal/cli/manifest"
	"github.com/crishim/crishim/pkg/errors"
)

// Pods says why each stuck pod is stuck. A pod that shows no fault counts as
// stuck only if it has been waiting since before the given time.
func Pods(pods []Pod, since time.Time) Report {
	report := Report{Problems: []Problem{}}
	for _, pod := range pods {
		problems, starting := pod.problems(since)
		report.add(problems)
		if starting && len(problems) == 0 {
			report.Starting++
		}
	}
	return report
}

func (p Pod) problems(since time.Time) (problems []Problem, starting bool) {
	add := func(container string, answer Answer) {
		problems = append(problems, Problem{p.Metadata.Namespace, p.Metadata.Name, container, answer})
	}
	scheduled := p.condition("PodScheduled")
	switch {
	case p.Status.Phase == "Succeeded" || p.Metadata.DeletionTimestamp != nil:
		return nil, false
	case p.Status.Reason != "":
		add("", inKubernetesWords(errors.Reason(p.Status.Reason), p.Status.Message))
		return problems, false
	case scheduled.Status == "False" && scheduled.Reason == string(reasonUnschedulable):
		add("", unschedulable(scheduled.Message))
		return problems, false
	case scheduled.Status == "False":
		add("", inKubernetesWords(cmp.Or(errors.Reason(scheduled.Reason), reasonNotScheduled), scheduled.Message))
		return problems, false
	}

	statuses := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
	for _, status := range statuses {
		if answer, failed := status.failure(); failed {
			add(status.Name, answer)
		}
	}
	if len(problems) > 0 {
		return problems, false
	}
	running := false
	for _, status := range statuses {
		state := status.State.Running
		running = running || (state != nil && !status.Ready)
		// A plain init container is never ready while it does its work.
		if state != nil && !status.Ready && p.Status.Phase == "Running" && state.StartedAt.Before(since) &&
			p.condition("ContainersReady").LastTransitionTime.Before(since) {
			add(status.Name, inKubernetesWords(reasonUnready, ""))
		}
	}
	if running || p.Status.Phase == "Running" {
		return problems, running
	}

	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		written := fmt.Sprint(c.Resources.Limits["memory"])
		bytes, _ := manifest.ParseQuantity(written) // Zero, for no limit, is fine.
		if d := errors.CheckMemoryLimit(bytes, written); d.Known() && p.Spec.OS.Name != "windows" {
			add(c.Name, answerOf(d))
		}
	}
	switch {
	case len(problems) > 0:
	case p.Status.Phase == "Failed" || p.Status.Phase == "Unknown":
		add("", inKubernetesWords(errors.Reason(p.Status.Phase), p.Status.Message))
	case !cmp.Or(scheduled.LastTransitionTime, p.Metadata.CreationTimestamp).Before(since):
		return nil, true
	case p.Spec.NodeName == "" && len(statuses) == 0:
		add("", inKubernetesWords(reasonNotScheduled, ""))
	default:
		add("", inKubernetesWords(reasonCreating, ""))
	}
	return problems, false
}

func (p Pod) condition(kind string) condition {
	for _, c := range p.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return condition{}
}

func (s containerStatus) failure() (Answer, bool) {
	waiting, ended := s.State.Waiting, s.State.Terminated
	switch {
	case ended != nil && ended.ExitCode != 0:
		return ended.explainExit(), true
	case waiting == nil || slices.Contains([]string{"", string(reasonCreating), "PodInitializing"}, waiting.Reason):
		return Answer{}, false
	case s.LastState.Terminated != nil && (waiting.Reason == "CrashLoopBackOff" || waiting.Reason == "RunContainerError"):
		return s.LastState.Terminated.explainExit(), true
	}
	// The runtime's rules would misread a registry's timeout as containerd's.
	answer, ok := recognise(waiting.Message)
	if _, kubelets := Reason(waiting.Reason); ok && (!kubelets || answer.Class != errors.ClassTransient) {
		return answer, true
	}
	return inKubernetesWords(errors.Reason(waiting.Reason), waiting.Message), true
}

func (s containerState) explainExit() Answer {
	if entry, ours := errors.Lookup(errors.Reason(s.Reason)); ours {
		class := entry.Class
		if s.ExitCode == errors.ClassNode.ExitCode() {
			class = errors.ClassNode
		}
		if s.Message == "" {
			return say(entry.Reason, class, entry.Meaning, entry.Fix)
		}
		return described(entry.Reason, class, s.Message)
	}
	// Any other message is the program's own, and the runtime's rules do not apply.
	if s.Reason == "StartError" || s.Reason == "ContainerCannotRun" || strings.HasPrefix(s.Message, "exec ") {
		if answer, ok := recognise(s.Message); ok {
			return answer
		}
	}
	cause := fmt.Sprintf("It exited with code %d. ", s.ExitCode)
	if s.ExitCode == 0 {
		return say("Completed", errors.ClassUnknown, cause+"The restart policy starts it again each time.",
			"Give it a command that keeps running, or run it as a Job.")
	}
	return inKubernetesWords(cmp.Or(errors.Reason(s.Reason), reasonExited), cause+s.Message)
}
