package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/crishim/crishim/internal/cli/explain"
	"github.com/crishim/crishim/pkg/errors"
)

// progress is what a workload's own status says.
type progress struct {
	text string
	// steps grows as the workload gets on.
	steps int
	done  bool
	// stale says that the controller has not yet seen the latest change, and silent
	// that the kind reports nothing that is understood.
	stale, silent bool
	// failed is set once the controller has given up.
	failed *explain.Answer
}

const notSeen = "waiting for its controller"

func (o *object) progress() progress {
	observed, err := strconv.ParseInt(strings.Trim(string(o.status.ObservedGeneration), `"`), 10, 64)
	counted := !o.resource.is(jobs) && !o.resource.is(cronJobs) && slices.ContainsFunc(workloads, o.resource.is)
	if (err == nil || counted) && observed < o.meta.Generation {
		return progress{text: notSeen, stale: true}
	}
	status, wanted := o.status, *cmp.Or(o.spec.Replicas, new(1))
	rolling := o.spec.UpdateStrategy.Type != "OnDelete"
	switch {
	case o.resource.is(deployments):
		p := rollout(wanted, status.AvailableReplicas, wanted-status.UpdatedReplicas, status.Replicas-status.UpdatedReplicas)
		if c := status.Conditions.Of("Progressing"); !p.done && c.Reason == "ProgressDeadlineExceeded" {
			p.failed = gaveUp(c)
		}
		return p
	case o.resource.is(statefulSets):
		outdated := 0
		if rolling {
			outdated = wanted - o.spec.UpdateStrategy.RollingUpdate.Partition - status.UpdatedReplicas
		}
		return rollout(wanted, status.AvailableReplicas, outdated, status.Replicas-wanted)
	case o.resource.is(daemonSets):
		outdated := 0
		if rolling {
			outdated = status.DesiredNumberScheduled - status.UpdatedNumberScheduled
		}
		return rollout(status.DesiredNumberScheduled, status.NumberAvailable, outdated, 0)
	case counted:
		return rollout(wanted, status.AvailableReplicas, 0, 0)
	case o.resource.is(jobs):
		p := progress{text: fmt.Sprintf("%d of %d complete", status.Succeeded, *cmp.Or(o.spec.Completions, new(1))), steps: status.Succeeded}
		if p.done = status.Conditions.True("Complete"); p.done {
			p.text = "complete"
		}
		if status.Conditions.True("Failed", "FailureTarget") {
			p.failed = gaveUp(cmp.Or(status.Conditions.Of("Failed"), status.Conditions.Of("FailureTarget")))
		}
		return p
	}
	return o.customProgress()
}

func rollout(wanted, available, outdated, old int) progress {
	if available >= wanted && outdated <= 0 && old <= 0 {
		return progress{text: "ready", done: true}
	}
	p := progress{text: fmt.Sprintf("%d of %d ready", min(available, wanted), wanted), steps: available - max(outdated, 0) - max(old, 0)}
	if old > 0 {
		p.text = fmt.Sprintf("%d of %d updated, %d old still there", wanted-max(outdated, 0), wanted, old)
	} else if outdated > 0 && available > 0 {
		p.text += fmt.Sprintf(", %d still to update", outdated)
	}
	return p
}

func gaveUp(c explain.Condition) *explain.Answer {
	reason := errors.Reason(c.Reason)
	if _, known := errors.LookupAny(reason); !known {
		reason, c.Message = "WorkloadFailed", strings.TrimPrefix(c.Reason+": "+c.Message, ": ")
	}
	return new(explain.Say(reason, "", explain.Sentence(c.Message), "").With(explain.Lasts))
}

// customProgress goes by the conventions that most controllers follow.
func (o *object) customProgress() progress {
	status := o.status
	phase := cmp.Or(status.Phase, status.State)
	p := progress{text: strings.ToLower(cmp.Or(phase, "not ready")), steps: status.ReadyReplicas}
	in := func(phases ...string) bool { return slices.Contains(phases, strings.ToLower(phase)) }
	switch {
	case in("failed", "error", "degraded"):
		p.failed = gaveUp(explain.Condition{Reason: phase, Message: status.Message})
	case status.Conditions.True("Failed"):
		p.failed = gaveUp(status.Conditions.Of("Failed"))
	case status.Conditions.Of("Succeeded").Status == "False":
		p.failed = gaveUp(status.Conditions.Of("Succeeded"))
	case in("healthy", "ready", "succeeded", "completed"):
		p.done = true
	case in("progressing", "paused"): // Its old pods keep it Available.
	case status.Conditions.True("Ready", "Complete", "Succeeded"), status.Conditions.Of("Ready").Type == "" && status.Conditions.True("Available"):
		p.text, p.done = "ready", true
	default:
		p.silent = phase == "" && !slices.ContainsFunc(status.Conditions, func(c explain.Condition) bool {
			return slices.Contains([]string{"Ready", "Available", "Succeeded", "Running", "Created"}, c.Type)
		})
	}
	return p
}

// isCurrent reports whether a pod has the workload's latest template. In doubt it has not.
func (o *object) isCurrent(p *pod, owners []*object) bool {
	switch {
	case o.resource.is(deployments):
		return o.status.UpdatedReplicas == o.status.Replicas && o.status.Replicas > 0 && owners[0].meta.Annotations.Revision == "" ||
			owners[0].meta.Annotations.Revision == o.meta.Annotations.Revision
	case o.resource.is(statefulSets):
		return p.meta.Labels["controller-revision-hash"] == o.status.UpdateRevision
	case o.resource.is(daemonSets):
		return p.meta.Labels["pod-template-generation"] == o.meta.Annotations.TemplateGeneration
	case len(owners) > 1 && owners[0].resource.is(replicaSets):
		// A custom controller's old pods are those of its older ReplicaSets, which only it can tell apart.
		return o.status.UpdatedReplicas == o.status.Replicas
	}
	return true
}
