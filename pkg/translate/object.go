package translate

import (
	"bytes"
	"encoding/json"
	"strings"
)

// object is a JSON object whose values stay as written, so that their order,
// unknown fields and numbers beyond a float's precision survive.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// is matches as Go's decoder does, and with it every runtime: in any case.
func (m member) is(key string) bool { return strings.EqualFold(m.key, key) }

// parseObject takes valid JSON and gives nothing for any value but an object.
func parseObject(text []byte) object {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil
	}
	var members object
	for decoder.More() {
		var next member
		token, err := decoder.Token()
		if err != nil || decoder.Decode(&next.value) != nil {
			return nil
		}
		next.key, _ = token.(string)
		members = append(members, next)
	}
	return members
}

func (o object) encode() json.RawMessage {
	members := make([]json.RawMessage, len(o))
	for i, m := range o {
		key, _ := json.Marshal(m.key) // A string always encodes.
		members[i] = append(append(key, ':'), m.value...)
	}
	return enclose('{', members, '}')
}

func enclose(open byte, items []json.RawMessage, end byte) json.RawMessage {
	text := []byte{open}
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, item...)
	}
	return append(text, end)
}

func compact(value json.RawMessage) string {
	var out bytes.Buffer
	_ = json.Compact(&out, value) // The whole spec was validated.
	return out.String()
}

// plain is a value as text, without the quotes of a string.
func plain(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return compact(value)
}
