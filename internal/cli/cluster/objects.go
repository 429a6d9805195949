package cluster

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crishim/crishim/internal/cli/explain"
)

type metadata struct {
	Namespace, Name, UID string
	Generation           int64
	CreationTimestamp    time.Time
	DeletionTimestamp    *time.Time
	Labels               map[string]string
	Annotations          struct {
		Revision           string `json:"deployment.kubernetes.io/revision"`
		TemplateGeneration string `json:"deprecated.daemonset.template.generation"`
	}
	OwnerReferences []metav1.OwnerReference
}

// controller is nil for an object that nothing controls. A static pod names its node, which is no workload.
func (m metadata) controller() *metav1.OwnerReference {
	i := slices.IndexFunc(m.OwnerReferences, func(o metav1.OwnerReference) bool {
		return o.Controller != nil && *o.Controller && o.Kind != Nodes.Kind
	})
	if i < 0 {
		return nil
	}
	return &m.OwnerReferences[i]
}

// pod adds what a pod refers to, to what explain reads of it.
type pod struct {
	explain.Pod
	meta metadata
	spec podSpec
}

func (p *pod) UnmarshalJSON(raw []byte) error {
	more := struct {
		Metadata *metadata
		Spec     *podSpec
	}{&p.meta, &p.spec}
	if err := json.Unmarshal(raw, &more); err != nil {
		return err
	}
	return json.Unmarshal(raw, &p.Pod)
}

func (p *pod) fine() bool {
	return p.Status.Phase == "Succeeded" || p.Status.Conditions.True("Ready")
}

type podSpec struct {
	InitContainers, Containers []container
	Volumes                    []volume
	ImagePullSecrets           []source
	SchedulingGates            []struct{ Name string }
	ReadinessGates             []struct{ ConditionType string }
	NodeSelector               map[string]string
	Tolerations                []struct{ Key, Operator, Value, Effect string }
}

type container struct {
	Name string
	Env  []struct {
		Name      string
		ValueFrom struct{ SecretKeyRef, ConfigMapKeyRef *source }
	}
	EnvFrom      []struct{ SecretRef, ConfigMapRef *source }
	VolumeMounts []struct{ Name string }
	Resources    struct{ Requests map[string]string }
}

type volume struct {
	Name              string
	Secret, ConfigMap *source
	Projected         struct {
		Sources []struct{ Secret, ConfigMap *source }
	}
	PersistentVolumeClaim struct{ ClaimName string }
	Ephemeral, CSI        *struct{}
}

// source names a Secret or ConfigMap, in any of the ways in which a pod can.
type source struct {
	Name, SecretName, Key string
	Items                 []struct{ Key string }
	Optional              bool
}

// object is a workload of any kind.
type object struct {
	resource Resource
	meta     metadata
	spec     struct {
		Replicas, Completions *int
		Selector              json.RawMessage
		Paused, Suspend       bool
		Template              struct {
			Metadata struct{ Labels map[string]string }
		}
		UpdateStrategy struct {
			Type          string
			RollingUpdate struct{ Partition int }
		}
	}
	status struct {
		// Argo Rollouts write this as a string.
		ObservedGeneration                                              json.RawMessage
		Replicas, ReadyReplicas, AvailableReplicas, UpdatedReplicas     int
		DesiredNumberScheduled, UpdatedNumberScheduled, NumberAvailable int
		Active, Succeeded                                               int
		UpdateRevision, Phase, State, Message                           string
		Conditions                                                      explain.Conditions
	}
}

func (o *object) UnmarshalJSON(raw []byte) error {
	parts := struct {
		Metadata     *metadata
		Spec, Status json.RawMessage
	}{Metadata: &o.meta}
	err := json.Unmarshal(raw, &parts)
	// A custom kind may use these names for other shapes. The fields that fit are read all the same.
	_, _ = json.Unmarshal(parts.Spec, &o.spec), json.Unmarshal(parts.Status, &o.status)
	return err
}

func (o *object) String() string { return strings.ToLower(o.resource.Kind) + "/" + o.meta.Name }

func (o *object) reference() explain.Reference {
	return explain.Reference{Kind: o.resource.Kind, Namespace: o.meta.Namespace, Name: o.meta.Name, UID: o.meta.UID}
}

// selector is empty if the object has none that is understood.
func (o *object) selector() string {
	var selector metav1.LabelSelector
	if json.Unmarshal(o.spec.Selector, &selector.MatchLabels) != nil {
		selector.MatchLabels = nil
		if json.Unmarshal(o.spec.Selector, &selector) != nil {
			return ""
		}
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return ""
	}
	return parsed.String()
}

type node struct {
	Metadata metadata
	Spec     struct{ Taints []explain.Taint }
	Status   struct {
		Allocatable map[string]string
		Conditions  explain.Conditions
	}
}

// keyed is a Secret or ConfigMap without its values.
type keyed struct {
	Type             string
	Data, BinaryData map[string]discarded
}

type discarded struct{}

func (*discarded) UnmarshalJSON([]byte) error { return nil }
