package manifest

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Object is one Kubernetes object in a file.
type Object struct {
	Value
	Kind string
}

// podSpecs says where each kind of workload keeps its pod's spec.
var podSpecs = map[string]string{
	"pod":         "spec",
	"deployment":  "spec.template.spec",
	"statefulset": "spec.template.spec",
	"daemonset":   "spec.template.spec",
	"replicaset":  "spec.template.spec",
	"job":         "spec.template.spec",
	"cronjob":     "spec.jobTemplate.spec.template.spec",
}

// Objects lists the file's objects, with lists unpacked. Documents that are not
// meant for Kubernetes, such as a chart's values, are left out.
func (f *File) Objects() []Object {
	var objects []Object
	for _, d := range f.documents {
		if d.root != nil && len(d.root.Content) > 0 {
			objects = appendObjects(objects, Value{document: d, node: d.root.Content[0]}, "")
		}
	}
	return objects
}

func appendObjects(objects []Object, v Value, impliedKind string) []Object {
	if v.node.Kind == yaml.SequenceNode {
		for _, item := range v.Items() {
			if item.node.Kind == yaml.MappingNode {
				item.Path = ""
				objects = appendObjects(objects, item, impliedKind)
			}
		}
		return objects
	}
	kind := cmp.Or(strings.TrimSpace(v.Field("kind").Text()), impliedKind)
	itemKind, isList := strings.CutSuffix(kind, "List")
	switch items := v.Field("items"); {
	case kind == "" && (v.Field("spec").Exists() || v.Field("metadata").Exists()):
		v.Complain("has no kind")
	case kind == "":
	case !ValidKind(kind):
		v.Field("kind").Complain("is %q, which is not the name of a kind", kind)
	case isList && len(items.Items()) > 0:
		return appendObjects(objects, items, itemKind)
	default:
		return append(objects, Object{v, kind})
	}
	return objects
}

// ValidKind reports whether any kind could have this name. An object with
// another is a slip, and must not be passed over as some other kind.
func ValidKind(kind string) bool {
	return !strings.ContainsFunc(strings.ToLower(kind), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-'
	})
}

// PodSpec is the spec of a workload's pods. It reports false for other kinds,
// and for custom resources that borrow a workload's name.
func (o Object) PodSpec() (Value, bool) {
	path, known := podSpecs[strings.ToLower(o.Kind)]
	group, _, grouped := strings.Cut(o.Field("apiVersion").Text(), "/")
	if !known || (grouped && !slices.Contains([]string{"apps", "batch", "extensions"}, group)) {
		return Value{}, false
	}
	return o.Get(path), true
}

// Name is Kind/name, or Kind/namespace/name where the manifest gives a namespace.
func (o Object) Name() string {
	metadata := o.Field("metadata")
	parts := []string{o.Kind, metadata.Field("namespace").Text(), cmp.Or(metadata.Field("name").Text(), metadata.Field("generateName").Text())}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/")
}
