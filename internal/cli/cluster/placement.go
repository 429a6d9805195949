package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crishim/crishim/internal/cli/explain"
	"github.com/crishim/crishim/pkg/errors"
)

// unschedulable adds what nodes and claims show to the scheduler's message.
func (s *snapshot) unschedulable(ctx context.Context, p *pod, answer explain.Answer) explain.Answer {
	message := p.Status.Conditions.Of("PodScheduled").Message
	says := func(phrase string) bool { return strings.Contains(answer.Cause, phrase) }
	nodes := func() []*node { return all[node](ctx, s, Nodes, Query{}) }
	var facts []string
	if says("taint") {
		taints := p.spec.untolerated(nodes())
		if answer = explain.Unscheduled(message, taints); nodes() == nil {
			answer = answer.Reworded(answer.Cause, strings.Replace(answer.Fix, "kubectl crishim why names", "Someone who may list nodes can see", 1))
		}
	}
	if says("affinity/selector") {
		facts = append(facts, p.spec.unknownLabels(nodes())...)
	}
	if says("Insufficient ") {
		facts = append(facts, p.spec.oversized(nodes())...)
	}
	for _, name := range p.claims() {
		if says("ReadWriteOncePod") {
			facts = append(facts, s.otherUsers(ctx, p, name)...)
		}
		if says("olume's node affinity") || says("volume node affinity") {
			facts = append(facts, s.placeOfVolume(ctx, p.meta.Namespace, name)...)
		}
	}
	events := s.events(ctx, p.meta.Namespace)
	// The cluster autoscaler's reasons, and Karpenter's.
	switch scaling := events.Latest(p.Reference(), "TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp", "Nominated"); {
	case strings.Contains(scaling, "pod triggered scale-up") || strings.Contains(scaling, "should schedule on"):
		return explain.Say(answer.Reason, errors.ClassTransient, "No node fits it yet, and one is being added: "+explain.Sentence(scaling), "Wait for that node.")
	case scaling != "":
		facts = append(facts, "The autoscaler says: "+explain.Sentence(scaling))
	}
	return answer.Reworded(strings.Join(append([]string{answer.Cause}, facts...), " "), answer.Fix)
}

// untolerated keeps to the nodes that the pod selects, if there are any.
func (s podSpec) untolerated(nodes []*node) (taints []explain.Taint) {
	selected := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool {
		return !labels.SelectorFromSet(s.NodeSelector).Matches(labels.Set(n.Metadata.Labels))
	})
	if len(selected) > 0 {
		nodes = selected
	}
	for _, n := range nodes {
		for _, taint := range n.Spec.Taints {
			if taint.Effect != "PreferNoSchedule" && !s.tolerates(taint) && !slices.ContainsFunc(taints, func(t explain.Taint) bool { return t.Key == taint.Key }) {
				taints = append(taints, taint)
			}
		}
	}
	return taints
}

func (s podSpec) tolerates(taint explain.Taint) bool {
	for _, t := range s.Tolerations {
		if (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == taint.Effect) && (t.Operator == "Exists" || t.Value == taint.Value) {
			return true
		}
	}
	return false
}

func (s podSpec) unknownLabels(nodes []*node) (facts []string) {
	for _, key := range slices.Sorted(maps.Keys(s.NodeSelector)) {
		values := map[string]bool{}
		for _, n := range nodes {
			if value, labelled := n.Metadata.Labels[key]; labelled {
				values[value] = true
			}
		}
		if wanted := s.NodeSelector[key]; len(nodes) > 0 && !values[wanted] {
			fact := "No node has the label " + key + "=" + wanted
			if len(values) > 0 {
				fact += "; they have " + someOf(slices.Sorted(maps.Keys(values)), wanted)
			}
			facts = append(facts, fact+".")
		}
	}
	return facts
}

// oversized finds requests that even an empty node could not meet.
func (s podSpec) oversized(nodes []*node) (facts []string) {
	amount := func(text string) resource.Quantity {
		quantity, _ := resource.ParseQuantity(text) // The API server has checked it. None is zero.
		return quantity
	}
	requests := map[string]resource.Quantity{}
	for _, c := range s.Containers {
		for name, text := range c.Resources.Requests {
			sum := requests[name]
			sum.Add(amount(text))
			requests[name] = sum
		}
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		wanted, largest := requests[name], resource.Quantity{}
		for _, n := range nodes {
			if has := amount(n.Status.Allocatable[name]); has.Cmp(largest) > 0 {
				largest = has
			}
		}
		if len(nodes) > 0 && wanted.Cmp(largest) > 0 {
			facts = append(facts, fmt.Sprintf("It requests %s of %s, and the largest node has %s.", &wanted, name, &largest))
		}
	}
	return facts
}

type claim struct {
	Metadata metadata
	Spec     struct{ VolumeName string }
	Status   struct{ Phase string }
}

func (p *pod) claims() (names []string) {
	for _, v := range p.spec.Volumes {
		if v.Ephemeral != nil {
			names = append(names, p.meta.Name+"-"+v.Name)
		} else if name := v.PersistentVolumeClaim.ClaimName; name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (s *snapshot) otherUsers(ctx context.Context, p *pod, name string) (facts []string) {
	for _, other := range all[pod](ctx, s, Pods, Query{Namespace: p.meta.Namespace}) {
		if other.Spec.NodeName != "" && other.Status.Phase != "Succeeded" && other.Status.Phase != "Failed" && slices.Contains(other.claims(), name) {
			return []string{"The pod " + other.meta.Name + " uses the claim " + name + "."}
		}
	}
	return nil
}

func (s *snapshot) placeOfVolume(ctx context.Context, namespace, name string) []string {
	type persistentVolume struct {
		Spec struct {
			NodeAffinity struct {
				Required struct{ NodeSelectorTerms []metav1.LabelSelector }
			}
		}
	}
	bound := get[claim](ctx, s, claims, namespace, name).object
	if bound == nil || bound.Spec.VolumeName == "" {
		return nil
	}
	pv := get[persistentVolume](ctx, s, volumes, "", bound.Spec.VolumeName).object
	if pv == nil {
		return nil
	}
	var places []string
	for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
		places = append(places, metav1.FormatLabelSelector(&term))
	}
	if len(places) == 0 {
		return nil
	}
	return []string{"The volume of the claim " + name + " needs a node with " + strings.Join(places, " or ") + "."}
}

// unboundClaims says why each claim of a pod with no node has no volume yet.
func (s *snapshot) unboundClaims(ctx context.Context, p *pod) (faults, waits []explain.Problem) {
	for _, name := range p.claims() {
		c := get[claim](ctx, s, claims, p.meta.Namespace, name).object
		if c == nil || c.Status.Phase != "Pending" {
			continue
		}
		events := s.events(ctx, p.meta.Namespace)
		about := explain.Reference{Kind: claims.Kind, Namespace: p.meta.Namespace, Name: name, UID: c.Metadata.UID}
		lead := "The claim " + name + " has no volume yet. "
		for _, problem := range s.rules.Warnings(events, about) {
			faults = append(faults, explain.Problem{Answer: problem.Reworded(lead+problem.Cause, problem.Fix)})
		}
		waits = append(waits, explain.Problem{
			Answer: explain.Say(explain.Unschedulable, errors.ClassTransient, strings.TrimSpace(lead+explain.Sentence(events.Latest(about))),
				"If this lasts, check the claim's storageClassName, and that class's provisioner."),
			Idle: true, IdleSince: p.meta.CreationTimestamp,
		})
	}
	return faults, waits
}

// nodeFault finds a node that has stopped reporting, whose pods' statuses say nothing any more.
func (s *snapshot) nodeFault(ctx context.Context, name string) (explain.Answer, bool) {
	result := get[node](ctx, s, Nodes, "", name)
	if result.missing {
		return explain.Say("NodeNotReady", "", "Its node "+name+" does not exist.", "Correct spec.nodeName, or delete the pod so that another takes its place."), true
	}
	if result.object == nil || result.object.Status.Conditions.True("Ready") {
		return explain.Answer{}, false
	}
	why := cmp.Or(result.object.Status.Conditions.Of("Ready").Message, "its kubelet has not reported")
	return explain.Say("NodeNotReady", "", "Its node "+name+" is not ready: "+explain.Sentence(why), ""), true
}
