package kubeletconf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/crishim/crishim/internal/install/filetx"
)

const (
	runtimeFlag = "--container-runtime-endpoint"
	runtimeKey  = "containerRuntimeEndpoint"
	imageKey    = "imageServiceEndpoint"
)

// place is where a text states an endpoint. Only its bytes are ever replaced,
// so comments and formatting stay.
type place struct {
	start, end int
	value      string
}

func findPlaces(text string, as filetx.Kind) ([]place, error) {
	if as == filetx.KindConfig {
		return configPlaces(text)
	}
	return flagPlaces(text), nil
}

// replacePlaces puts what with returns in each place; "" leaves one as it is.
func replacePlaces(text string, places []place, with func(i int, old string) string) string {
	for i, p := range slices.Backward(places) {
		if replacement := with(i, text[p.start:p.end]); replacement != "" {
			text = text[:p.start] + replacement + text[p.end:]
		}
	}
	return text
}

// spell writes value in the style of the text that it replaces.
func spell(value, old string, as filetx.Kind) string {
	switch {
	case as != filetx.KindConfig:
		return value
	case old == "":
		return " " + spell(value, "~", as)
	case old[0] == '\'':
		return "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case old[0] == '"' || old == "null" || !plainWord.MatchString(value):
		return strconv.Quote(value)
	default:
		return value
	}
}

var (
	plainWord    = regexp.MustCompile(`^[\w/.:=+-]+$`)
	endpointFlag = regexp.MustCompile(`--(?:container[-_]runtime|image[-_]service)[-_]endpoint` +
		`(?:=|["']?(?:[ \t]|\\\r?\n)+)(?:\\?["'])?([^\s"']*[^\s"'\\])`)
)

// flagPlaces searches a unit, an environment file or a command line.
func flagPlaces(text string) []place {
	var places []place
	for _, match := range endpointFlag.FindAllStringSubmatchIndex(text, -1) {
		lineStart := strings.LastIndexByte(text[:match[0]], '\n') + 1
		if !isComment(text[lineStart:match[0]]) {
			places = append(places, place{match[2], match[3], text[match[2]:match[3]]})
		}
	}
	return places
}

func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";")
}

// parseConfig returns the top mapping of a KubeletConfiguration in YAML or
// JSON. Aliases are not expanded, so they cannot blow up.
func parseConfig(text string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return &yaml.Node{}, nil
	}
	if document.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("it is not a mapping of the kubelet's settings")
	}
	return document.Content[0], nil
}

// configValue is a top-level key's last value, or "".
func configValue(config *yaml.Node, key string) string {
	value := ""
	for i := 0; i+1 < len(config.Content); i += 2 {
		if config.Content[i].Value == key {
			value = scalar(config.Content[i+1])
		}
	}
	return value
}

func scalar(node *yaml.Node) string {
	switch {
	case node.Alias != nil:
		return node.Alias.Value
	case node.Tag == "!!null":
		return ""
	default:
		return node.Value
	}
}

func configPlaces(text string) ([]place, error) { return keyPlaces(text, runtimeKey, imageKey) }

func keyPlaces(text string, keys ...string) ([]place, error) {
	config, err := parseConfig(text)
	if err != nil {
		return nil, err
	}
	var places []place
	for i := 0; i+1 < len(config.Content); i += 2 {
		key, value := config.Content[i], config.Content[i+1]
		if !slices.Contains(keys, key.Value) {
			continue
		}
		start := offsetOf(text, value)
		written := writtenScalar(text[start:], value)
		if written == "" && (value.Value != "" || !strings.HasSuffix(text[:start], ":")) {
			return nil, fmt.Errorf("line %d: write %s as a plain or quoted value on one line", key.Line, key.Value)
		}
		places = append(places, place{start, start + len(written), scalar(value)})
	}
	return places, nil
}

var (
	doubleQuoted = regexp.MustCompile(`^"(?:[^"\\\n]|\\.)*"`)
	singleQuoted = regexp.MustCompile(`^'(?:[^'\n]|'')*'`)
	lineBreak    = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
)

// writtenScalar is the start of rest that spells node, or "" for the forms
// that one cannot replace alone: blocks, anchors, aliases and tags.
func writtenScalar(rest string, node *yaml.Node) string {
	switch {
	case node.Kind != yaml.ScalarNode || node.Anchor != "":
		return ""
	case node.Style == yaml.DoubleQuotedStyle:
		return doubleQuoted.FindString(rest)
	case node.Style == yaml.SingleQuotedStyle:
		return singleQuoted.FindString(rest)
	case node.Style == 0 && strings.HasPrefix(rest, node.Value):
		return node.Value
	default:
		return ""
	}
}

func offsetOf(text string, node *yaml.Node) int {
	offset := 0
	if breaks := lineBreak.FindAllStringIndex(text, node.Line-1); len(breaks) > 0 {
		offset = breaks[len(breaks)-1][1]
	}
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(text[offset:])
		offset += size
	}
	return offset
}

// setInConfig states the runtime endpoint in a configuration that leaves it
// empty or out. It also returns the text that it added, if any.
func setInConfig(text, value string) (changed, added string, err error) {
	places, err := keyPlaces(text, runtimeKey)
	if err != nil {
		return "", "", err
	}
	if len(places) > 0 {
		return replacePlaces(text, places, func(_ int, old string) string { return spell(value, old, filetx.KindConfig) }), "", nil
	}
	config, err := parseConfig(text)
	if err != nil {
		return "", "", err
	}
	if len(config.Content) == 0 {
		return "", "", errors.New("it holds no settings")
	}
	flow := config.Style&yaml.FlowStyle != 0
	// Before a key is the one spot that is safe in every style. After the first
	// one, it leaves a file's heading where it is.
	next := config.Content[min(2, len(config.Content)-2)]
	at := offsetOf(text, next)
	indent := text[strings.LastIndexByte(text[:at], '\n')+1 : at]
	separator := filetx.NewlineOf(text) + indent
	if strings.TrimSpace(indent) != "" {
		separator = " "
	}
	added = runtimeKey + ": " + value + separator
	if flow {
		added = fmt.Sprintf("%q: %q,%s", runtimeKey, value, separator)
	} else if last := appendLine(text, indent+runtimeKey+": "+value); statesOnly(text, text+last, value) {
		// The end is better where it works: it parts no comment from its key.
		return text + last, last, nil
	}
	if changed = text[:at] + added + text[at:]; !statesOnly(text, changed, value) {
		return "", "", fmt.Errorf("there is no safe spot for %s", runtimeKey)
	}
	return changed, added, nil
}

func appendLine(text, line string) string {
	if strings.HasSuffix(text, "\n") {
		return line + filetx.NewlineOf(text)
	}
	return filetx.NewlineOf(text) + line + filetx.NewlineOf(text)
}

// statesOnly reports whether changed is text with the runtime endpoint added
// and every other value as it was.
func statesOnly(text, changed, value string) bool {
	before, _ := parseConfig(text)
	after, err := parseConfig(changed)
	if err != nil {
		return false
	}
	for i := 0; i+1 < len(after.Content); i += 2 {
		if after.Content[i].Value == runtimeKey && after.Content[i+1].Value == value {
			return slices.EqualFunc(before.Content, slices.Delete(after.Content, i, i+2), sameNode)
		}
	}
	return false
}

func sameNode(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}

// WithKey states a top-level key in block-style YAML, and leaves every other byte as it is.
func WithKey(text, key, value string) (string, error) {
	places, err := keyPlaces(text, key)
	if len(places) > 0 {
		return replacePlaces(text, places, func(_ int, old string) string { return spell(value, old, filetx.KindConfig) }), err
	}
	if text == "" {
		return key + ": " + value + "\n", err
	}
	return text + appendLine(text, key+": "+value), err
}
