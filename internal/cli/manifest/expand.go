package manifest

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crishim/crishim/internal/sys/text"
)

// budget is what a file's aliases may still add.
type budget struct{ values, bytes int }

func newBudget() *budget { return &budget{MaxAliasedValues, MaxAliasedBytes} }

// expand resolves a tree's aliases and merge keys in place. An alias becomes a
// copy, which keeps the position of what it copies. via is the outermost alias
// that is being followed.
func (d *document) expand(node *yaml.Node, left *budget, depth int, via *yaml.Node) (*yaml.Node, error) {
	if depth > MaxDepth {
		return nil, d.tooDeep(node.Line)
	}
	if node.Kind == yaml.AliasNode {
		if via != nil {
			return d.expand(node.Alias, left, depth, via)
		}
		target, err := d.expand(node.Alias, left, depth, node)
		if err == nil {
			target.HeadComment, target.FootComment = node.HeadComment, node.FootComment
			if target.Kind == yaml.ScalarNode || target.Style&yaml.FlowStyle != 0 {
				target.LineComment = node.LineComment
			} else {
				target.HeadComment += node.LineComment
			}
		}
		return target, err
	}
	result := node
	result.Anchor = ""
	if via != nil {
		result = new(*node)
		result.Content = slices.Clone(node.Content)
		result.HeadComment, result.LineComment, result.FootComment = "", "", ""
		left.values, left.bytes = left.values-1, left.bytes-len(node.Value)
		if left.values < 0 || left.bytes < 0 {
			return nil, d.errorAt(via.Line, fmt.Sprintf("aliases expand past the limit of %d values or %d MiB", MaxAliasedValues, MaxAliasedBytes>>20))
		}
	}
	for i, child := range node.Content {
		expanded, err := d.expand(child, left, depth+1, via)
		if err != nil {
			return nil, err
		}
		result.Content[i] = expanded
	}
	if result.Kind == yaml.MappingNode {
		return result, d.merge(result)
	}
	return result, nil
}

// merge replaces each << by the fields it brings that the mapping lacks.
func (d *document) merge(mapping *yaml.Node) error {
	own := mapping.Content
	if !slices.ContainsFunc(own, func(n *yaml.Node) bool { return n.Tag == "!!merge" || strings.HasPrefix(n.Value, text.NoBreakSpace) }) {
		return nil
	}
	var present map[string]bool
	mapping.Content = make([]*yaml.Node, 0, len(own))
	for i := 0; i+1 < len(own); i += 2 {
		if strings.HasPrefix(own[i].Value, text.NoBreakSpace) && own[i].Style == 0 {
			return d.errorAt(own[i].Line, "this line is indented with no-break spaces (U+00A0); use plain spaces")
		}
		if own[i].Tag != "!!merge" {
			mapping.Content = append(mapping.Content, own[i], own[i+1])
			continue
		}
		if present == nil {
			present = map[string]bool{}
			for k := 0; k < len(own); k += 2 {
				present[own[k].Value] = true
			}
		}
		sources := []*yaml.Node{own[i+1]}
		if own[i+1].Kind == yaml.SequenceNode {
			sources = own[i+1].Content
		}
		for _, source := range sources {
			if source.Kind != yaml.MappingNode {
				return d.errorAt(own[i].Line, "<< must merge a mapping or a list of mappings")
			}
			for k := 0; k+1 < len(source.Content); k += 2 {
				if key := source.Content[k]; !present[key.Value] {
					present[key.Value] = true
					mapping.Content = append(mapping.Content, key, source.Content[k+1])
				}
			}
		}
	}
	return nil
}
