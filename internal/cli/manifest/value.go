package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Value is a place in a document, which may hold nothing. Asking it for the
// wrong shape gives nothing too, and adds to its file's Problems.
type Value struct {
	// Path leads here from the object, as in spec.containers[0].name.
	Path      string
	document  *document
	node, key *yaml.Node
	parent    *Value
}

// Exists reports whether the place holds anything but null.
func (v Value) Exists() bool { return v.node != nil && v.node.ShortTag() != "!!null" }

// Empty reports a place that holds nothing, or an empty list or mapping.
func (v Value) Empty() bool {
	return !v.Exists() || (v.node.Kind != yaml.ScalarNode && len(v.node.Content) == 0)
}

// Line is where the value's field starts, or where its nearest parent does.
func (v Value) Line() int {
	if node := cmp.Or(v.key, v.node); node != nil {
		return v.document.linesBefore + node.Line
	}
	return v.parent.Line()
}

// Get follows a dotted path of field names.
func (v Value) Get(path string) Value {
	for name := range strings.SplitSeq(path, ".") {
		v = v.Field(name)
	}
	return v
}

// Field is one field of a mapping.
func (v Value) Field(name string) Value {
	field := Value{Path: strings.TrimPrefix(v.Path+"."+name, "."), document: v.document, parent: &v}
	if !v.is(yaml.MappingNode, "a mapping") {
		return field
	}
	for i := 0; i+1 < len(v.node.Content); i += 2 {
		if key := v.node.Content[i]; key.Value == name && !v.document.removed[key] {
			earlier := field
			field.key, field.node = key, v.node.Content[i+1]
			if earlier.key != nil {
				field.Complain("is set twice, first on line %d", earlier.Line())
			}
		}
	}
	return field
}

// Items are the entries of a list.
func (v Value) Items() []Value {
	if !v.is(yaml.SequenceNode, "a list") {
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = Value{Path: fmt.Sprintf("%s[%d]", v.Path, i), document: v.document, node: node, parent: &v}
	}
	return items
}

// Text is a single value as it was written, without its quotes.
func (v Value) Text() string {
	if !v.is(yaml.ScalarNode, "a single value") {
		return ""
	}
	return v.node.Value
}

// Bool is the value of a switch, and whether it is set. Kubernetes reads YAML
// 1.1, in which yes, no, on and off count too.
func (v Value) Bool() (value, set bool) {
	value, set = boolOf(v.Text())
	if !set && v.Exists() {
		v.Complain("must be true or false")
	}
	return value, set
}

// Is reports whether the place holds the given word, in any spelling of a switch.
func (v Value) Is(word string) bool {
	if wanted, isSwitch := boolOf(word); isSwitch {
		value, set := v.Bool()
		return set && value == wanted
	}
	return v.Text() == word
}

func boolOf(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "y":
		return true, true
	case "false", "no", "off", "n":
		return false, true
	}
	return false, false
}

// NeedsQuotes reports a value that Kubernetes reads as a number or a switch.
func (v Value) NeedsQuotes() bool {
	if !v.Exists() || v.node.Kind != yaml.ScalarNode || v.node.Style != 0 {
		return false
	}
	_, isSwitch := boolOf(v.node.Value)
	return isSwitch || v.node.ShortTag() == "!!int" || v.node.ShortTag() == "!!float"
}

// Decode stores the value in what a pointer points to.
func (v Value) Decode(into any) error { return v.node.Decode(into) }

// Complain adds a problem with this value to its file's.
func (v Value) Complain(format string, args ...any) {
	const mostProblems = 20
	file := v.document.file
	problem := &Error{file.Name, v.Line(), cmp.Or(v.Path, "the document") + " " + fmt.Sprintf(format, args...)}
	if len(file.problems) < mostProblems && !slices.ContainsFunc(file.problems, func(known error) bool { return known.Error() == problem.Error() }) {
		file.problems = append(file.problems, problem)
	}
}

func (v Value) is(kind yaml.Kind, name string) bool {
	if !v.Exists() {
		return false
	}
	if v.node.Kind != kind {
		if strings.Contains(v.document.text, "{{ ") || strings.Contains(v.document.text, "{{-") {
			name += "; if this is a template, render it first, as with helm template"
		}
		v.Complain("must be %s", name)
	}
	return v.node.Kind == kind
}
