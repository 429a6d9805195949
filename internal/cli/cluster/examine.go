package cluster

import (
	"context"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/cli/explain"
	"github.com/crishim/crishim/pkg/errors"
)

// examinePod joins what explain makes of a pod with the objects around it.
func (s *snapshot) examinePod(ctx context.Context, p *pod) []explain.Problem {
	if p.fine() || p.meta.DeletionTimestamp != nil {
		return nil
	}
	problems := s.rules.Pod(&p.Pod, s.events(ctx, p.meta.Namespace))
	for i := range problems {
		switch problem := &problems[i]; problem.Reason {
		case explain.Unschedulable:
			problem.Answer = s.unschedulable(ctx, p, problem.Answer)
		case errors.ImagePullDenied:
			problem.Answer = s.withPullSecrets(ctx, p, problem.Answer)
		case explain.SchedulingGated:
			for _, gate := range p.spec.SchedulingGates {
				problem.Answer = problem.Reworded(problem.Cause+" It waits for "+gate.Name+".", problem.Fix)
			}
		default:
		}
	}
	switch {
	case p.Status.Phase == "Failed":
	case p.Spec.NodeName == "":
		problems = s.withReferences(ctx, p, s.withClaims(ctx, p, problems))
	default:
		if answer, broken := s.nodeFault(ctx, p.Spec.NodeName); broken {
			problems = append([]explain.Problem{{Answer: answer}}, slices.DeleteFunc(problems, isIdle)...)
		}
		problems = s.withReferences(ctx, p, problems)
	}
	if len(problems) == 0 {
		problems = append(problems, p.notReady())
	}
	for i := range problems {
		problems[i].Namespace, problems[i].Pod = p.meta.Namespace, p.meta.Name
	}
	return problems
}

func isIdle(problem explain.Problem) bool { return problem.Idle }

// withClaims lets claims speak where the scheduler only waits for them.
func (s *snapshot) withClaims(ctx context.Context, p *pod, problems []explain.Problem) []explain.Problem {
	faults, waits := s.unboundClaims(ctx, p)
	waitsForClaim := func(problem explain.Problem) bool { return problem.Idle || problem.Fix == explain.FixUnbound }
	for i, problem := range problems {
		if name, named := strings.CutPrefix(problem.Needs, claims.Kind+"/"); named && get[claim](ctx, s, claims, p.meta.Namespace, name).object != nil {
			problems[i].Answer = explain.Say(problem.Reason, errors.ClassTransient, "The claim "+name+" is there now.", explain.FixUnbound)
		}
	}
	switch {
	case len(faults) > 0:
		return append(faults, slices.DeleteFunc(problems, waitsForClaim)...)
	case len(waits) > 0 && slices.ContainsFunc(problems, waitsForClaim):
		return waits
	}
	return problems
}

// notReady is for a pod whose containers show nothing wrong.
func (p *pod) notReady() explain.Problem {
	ready := p.Status.Conditions.Of("Ready")
	answer := explain.Say("ContainersNotReady", "", explain.Sentence(ready.Message), "")
	for _, gate := range p.spec.ReadinessGates {
		if p.Status.Conditions.True("ContainersReady") && !p.Status.Conditions.True(gate.ConditionType) {
			answer = answer.Reworded("Its containers are ready, but its readiness gate "+gate.ConditionType+" is not.", "Look at the controller that sets that condition.")
		}
	}
	return explain.Problem{Answer: answer, Idle: true, IdleSince: ready.LastTransitionTime}
}

// examineWorkload says why a workload makes no pods, or has given up.
func (s *snapshot) examineWorkload(ctx context.Context, o *object, state progress) (problems []explain.Problem) {
	add := func(answer explain.Answer) {
		problems = append(problems, explain.Problem{Namespace: o.meta.Namespace, Object: o.String(), Answer: answer})
	}
	refusal := o.status.Conditions.Of("ReplicaFailure")
	switch {
	case state.done || state.stale || o.meta.DeletionTimestamp != nil || o.resource.is(cronJobs):
		return nil
	case refusal.Status == "True" && refusal.Reason == string(explain.FailedCreate):
		add(explain.Refusal(refusal.Message))
	case o.spec.Paused || o.spec.Suspend:
		add(explain.Say("Suspended", "", "", ""))
	case !o.resource.is(deployments) && !o.resource.is(replicaSets):
		for _, problem := range s.rules.Warnings(s.events(ctx, o.meta.Namespace), o.reference()) {
			if problem.Reason == explain.FailedCreate {
				add(problem.Answer)
			}
		}
	}
	if state.failed != nil {
		add(*state.failed)
	}
	return problems
}

// superseded reports a failed pod whose place a later one has taken.
func superseded(p *pod, newestStarted map[string]*pod) bool {
	ref := p.meta.controller()
	if ref == nil || p.Status.Phase != "Failed" {
		return false
	}
	newest := newestStarted[string(ref.UID)]
	return newest != nil && !newest.meta.CreationTimestamp.Before(p.meta.CreationTimestamp)
}

// podSet keeps the pods that may have a problem, and counts all.
type podSet struct {
	count    int
	troubled []*pod
	// newestStarted is, by its controller's UID, the latest pod that a kubelet has taken on and that has not failed.
	newestStarted map[string]*pod
}

func (set *podSet) add(p *pod) {
	set.count++
	if !p.fine() {
		set.troubled = append(set.troubled, p)
	}
	ref := p.meta.controller()
	if ref == nil || p.Status.Phase == "Failed" || len(p.Status.ContainerStatuses) == 0 {
		return
	}
	if set.newestStarted == nil {
		set.newestStarted = map[string]*pod{}
	}
	if known := set.newestStarted[string(ref.UID)]; known == nil || known.meta.CreationTimestamp.Before(p.meta.CreationTimestamp) {
		set.newestStarted[string(ref.UID)] = &pod{meta: metadata{CreationTimestamp: p.meta.CreationTimestamp}}
	}
}

// readTarget reads a named object. A pod comes as both.
func (s *snapshot) readTarget(ctx context.Context, t Target) (o *object, p *pod, err error) {
	o = &object{resource: t.Resource}
	if t.Resource.is(Pods) {
		p = &pod{}
		err = s.client.Get(ctx, Pods, t.Namespace, t.Name, p)
		o.meta = p.meta
		return o, p, err
	}
	if err = s.client.Get(ctx, t.Resource, t.Namespace, t.Name, o); err == nil {
		s.keep(t.Resource, o)
	}
	return o, nil, err
}

// podsOf visits the pods that an object owns at any depth, that a Service selects, or that are on a node.
func (s *snapshot) podsOf(ctx context.Context, o *object, visit func(*pod)) error {
	selector := o.selector()
	return List(ctx, s.client, Pods, Query{Namespace: o.meta.Namespace, Labels: selector}, func(p *pod) {
		if o.resource.is(Nodes) {
			if p.Spec.NodeName == o.meta.Name {
				visit(p)
			}
			return
		}
		chain := s.owners(ctx, p.meta)
		// Where the chain breaks off at an owner that may not be read, the selector has to do.
		unsure := len(chain) > 0 && chain[len(chain)-1].resource.Plural == "" && o.resource.is(deployments)
		if slices.ContainsFunc(chain, func(owner *object) bool { return owner.meta.UID == o.meta.UID }) ||
			(selector != "" && (unsure || o.resource.group() == "" && o.resource.Kind == "Service")) {
			visit(p)
		}
	})
}
