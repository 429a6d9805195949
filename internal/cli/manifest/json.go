package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// JSON has a parser of its own because YAML's refuses some of it, such as
// surrogate pairs and a tab before the first brace.

func looksLikeJSON(text string) bool {
	text = strings.TrimLeft(text, " \t\n")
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

// JSON is the value as JSON. Its time is linear in the number of keys, which that
// of the YAML library's own decoder is not.
func (v Value) JSON() ([]byte, error) { return v.document.appendJSON(nil, v.node) }

func (d *document) appendJSON(out []byte, node *yaml.Node) ([]byte, error) {
	if node.Kind == yaml.ScalarNode {
		return appendScalar(out, node), nil
	}
	brackets, step := "[]", 1
	var lines map[string]int
	if node.Kind == yaml.MappingNode {
		brackets, step, lines = "{}", 2, map[string]int{}
	}
	out = append(out, brackets[0])
	for i := 0; i < len(node.Content); i += step {
		if i > 0 {
			out = append(out, ',')
		}
		if key := node.Content[i]; lines != nil {
			if first, twice := lines[key.Value]; twice {
				return nil, d.errorAt(key.Line, fmt.Sprintf("%.40q is set twice, first on line %d", key.Value, d.linesBefore+first))
			}
			lines[key.Value] = key.Line
			out = append(appendString(out, key.Value), ':')
		}
		var err error
		if out, err = d.appendJSON(out, node.Content[i+step-1]); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

func appendScalar(out []byte, node *yaml.Node) []byte {
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return append(out, "null"...)
	case tag == "!!bool":
		value, _ := boolOf(node.Value)
		return strconv.AppendBool(out, value)
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		return append(out, node.Value...)
	}
	return appendString(out, node.Value)
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return append(out, quoted...)
}
