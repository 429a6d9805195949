package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// JSON has a parser of its own because YAML's refuses some of it, such as
// surrogate pairs and a tab before the first brace.

func looksLikeJSON(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(strings.TrimLeft(text, "[{ \t\n"), `"`) && strings.ContainsAny(text[:1], "[{")
}

func splitJSON(text string) []string {
	if !looksLikeJSON(text) {
		return []string{text}
	}
	var parts []string
	decoder, start := json.NewDecoder(strings.NewReader(text)), 0
	for decoder.Decode(new(json.RawMessage)) == nil {
		end := int(decoder.InputOffset())
		if !looksLikeJSON(text[end:]) {
			break
		}
		parts, start = append(parts, text[start:end]), end
	}
	return append(parts, text[start:])
}

// parseJSON returns nothing at all for a text that does not start as JSON does.
func (d *document) parseJSON() (*yaml.Node, error) {
	if !looksLikeJSON(d.text) {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(d.text), new(json.RawMessage)); err != nil {
		line := 1
		if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
			line += strings.Count(d.text[:max(syntax.Offset-1, 0)], "\n")
		}
		if strings.Contains(err.Error(), "exceeded max depth") {
			return nil, d.tooDeep(line)
		}
		return nil, d.errorAt(line, "not valid JSON: "+err.Error())
	}
	reader := jsonReader{text: d.text, decoder: json.NewDecoder(strings.NewReader(d.text)), line: 1, column: 1}
	reader.decoder.UseNumber()
	value, err := reader.next()
	if err != nil {
		return nil, d.errorAt(reader.line, "not valid JSON: "+err.Error())
	}
	return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{value}}, nil
}

// jsonReader builds the nodes that the YAML parser would, with their positions.
type jsonReader struct {
	text                 string
	decoder              *json.Decoder
	offset, line, column int
}

func (r *jsonReader) next() (*yaml.Node, error) {
	start := len(r.text) - len(strings.TrimLeft(r.text[r.decoder.InputOffset():], " \t\n,:"))
	passed := r.text[r.offset:start]
	if last := strings.LastIndexByte(passed, '\n'); last >= 0 {
		r.line, r.column, passed = r.line+strings.Count(passed, "\n"), 1, passed[last+1:]
	}
	r.offset, r.column = start, r.column+utf8.RuneCountInString(passed)

	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Column: r.column}
	switch token := token.(type) {
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case nil:
		node.Value = "null"
	case json.Delim:
		node.Kind, node.Style = yaml.MappingNode, yaml.FlowStyle
		if token == '[' {
			node.Kind = yaml.SequenceNode
		}
		for r.decoder.More() {
			child, err := r.next()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = r.decoder.Token()
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}
