package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Pod is a pod's template in an object.
type Pod struct {
	Spec, Metadata Value
	// Containers has init and ephemeral containers too.
	Containers []Value
}

// podSpecs says where each of Kubernetes' own kinds keeps its pod's spec.
var podSpecs = map[string]string{
	"pod":                   "spec",
	"podtemplate":           "template.spec",
	"replicationcontroller": "spec.template.spec",
	"deployment":            "spec.template.spec",
	"statefulset":           "spec.template.spec",
	"daemonset":             "spec.template.spec",
	"replicaset":            "spec.template.spec",
	"job":                   "spec.template.spec",
	"cronjob":               "spec.jobTemplate.spec.template.spec",
}

// Pods finds the object's templates. In other kinds than Kubernetes' own they are
// found by their shape, and are Lenient.
func (o Object) Pods() []Pod {
	group := o.Group()
	if path, known := podSpecs[strings.ToLower(o.Kind)]; known && slices.Contains([]string{"", "apps", "batch", "extensions"}, group) {
		spec := o.Get(path)
		return []Pod{{Spec: spec, Metadata: spec.parent.Field("metadata"), Containers: slices.Concat(
			spec.Field("initContainers").Items(), spec.Field("containers").Items(), spec.Field("ephemeralContainers").Items())}}
	}
	// A policy holds patterns of pods, often of those that it forbids.
	if strings.HasSuffix(group, "kyverno.io") || strings.HasSuffix(group, "gatekeeper.sh") || o.Kind == "CustomResourceDefinition" {
		return nil
	}
	return appendPods(nil, o.Loosely())
}

func appendPods(pods []Pod, v Value) []Pod {
	if v.node.Kind == yaml.SequenceNode {
		for i, node := range v.node.Content {
			if len(node.Content) > 0 {
				pods = appendPods(pods, v.item(i))
			}
		}
		return pods
	}
	var containers, others []Value
	spec := lookUp(v.node, "spec")
	for i := 0; i+1 < len(v.node.Content); i += 2 {
		key, node := v.node.Content[i], v.node.Content[i+1]
		// Each further spec would search the same siblings for its metadata.
		if len(node.Content) == 0 || (key.Value == "spec" && node != spec) || key.Value == "metadata" || (key.Value == "status" && v.Path == "") {
			continue
		}
		field := v.field(key.Value, key, node)
		if found := containersIn(field); len(found) > 0 {
			containers = append(containers, found...)
		} else {
			others = append(others, field)
		}
	}
	// A workflow sets sysctls once, for all of its pods.
	if len(containers) > 0 || (lookUp(v.node, "securityContext") != nil && v.Get("securityContext.sysctls").Exists()) {
		owner := &v
		if v.key != nil && v.key.Value == "spec" {
			owner = v.parent
		}
		pods = append(pods, Pod{Spec: v, Metadata: owner.field("metadata", nil, lookUp(owner.node, "metadata")), Containers: containers})
	}
	for _, other := range others {
		pods = appendPods(pods, other)
	}
	return pods
}

// containersIn knows the fields of a pod, and those that workflow engines use.
func containersIn(field Value) []Value {
	candidates, named := []Value{field}, false
	switch field.key.Value {
	case "container", "script":
	case "containers", "initContainers", "ephemeralContainers":
		// An operator may supply the image.
		candidates, named = field.Items(), true
	case "steps", "sidecars":
		candidates = field.Items()
	default:
		return nil
	}
	return slices.DeleteFunc(candidates, func(c Value) bool {
		return lookUp(c.node, "image") == nil && (!named || lookUp(c.node, "name") == nil)
	})
}

func lookUp(mapping *yaml.Node, name string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i+1]
		}
	}
	return nil
}
