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
		for i, node := range v.node.Content {
			if node.Kind == yaml.MappingNode {
				item := v.item(i)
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
		v.Field("kind").Complain("is %.80q, which is not the name of a kind", kind)
	case isList && !items.Empty() && items.is(yaml.SequenceNode, "a list"):
		return appendObjects(objects, items, itemKind)
	default:
		return append(objects, Object{v, kind})
	}
	return objects
}

// ValidKind reports whether any kind could have this name. An object with
// another is a slip, and must not be passed over as some other kind.
func ValidKind(kind string) bool {
	const longest = 63
	return len(kind) <= longest && !strings.ContainsFunc(strings.ToLower(kind), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-'
	})
}

// Name is Kind/name, or Kind/namespace/name where the manifest gives a namespace.
func (o Object) Name() string {
	metadata := o.Field("metadata")
	parts := []string{o.Kind, metadata.Field("namespace").Text(), cmp.Or(metadata.Field("name").Text(), metadata.Field("generateName").Text())}
	return Clip(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/"))
}

// Group is the object's API group, which is empty for the core group.
func (o Object) Group() string {
	group, _, grouped := strings.Cut(o.Field("apiVersion").Text(), "/")
	if !grouped {
		return ""
	}
	return group
}
