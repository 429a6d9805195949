package install

import (
	"bytes"
	"errors"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

const utf8BOM = "\xef\xbb\xbf"

// decode gives a file's text, and the way to write changed text in the same
// encoding. Windows PowerShell saves UTF-16 unless told otherwise.
func decode(data []byte) (text string, encode func(string) []byte, err error) {
	order := unicode.LittleEndian
	switch {
	case bytes.HasPrefix(data, []byte(utf8BOM)):
		return string(data[len(utf8BOM):]), func(text string) []byte { return []byte(utf8BOM + text) }, nil
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		order = unicode.BigEndian
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
	case bytes.IndexByte(data, 0) >= 0:
		return "", nil, errors.New("it holds NUL bytes; save it as UTF-8")
	default:
		return string(data), func(text string) []byte { return []byte(text) }, nil
	}
	utf16 := unicode.UTF16(order, unicode.UseBOM)
	encode = func(text string) []byte {
		data, _ := utf16.NewEncoder().Bytes([]byte(text)) // All of Unicode fits UTF-16.
		return data
	}
	decoded, err := utf16.NewDecoder().Bytes(data)
	if err != nil || !bytes.Equal(encode(string(decoded)), data) {
		return "", nil, errors.New("it is not valid UTF-16; save it as UTF-8")
	}
	return string(decoded), encode, nil
}

func newlineOf(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// splitWords splits a command line at white space outside quotes. Backslashes
// escape for systemd, and are part of a path on Windows.
func splitWords(line, nodeOS string) []string {
	var words []string
	var word strings.Builder
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && i+1 < len(line) && (nodeOS != windows || line[i+1] == '"'):
			i++
			word.WriteByte(line[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\'' && nodeOS != windows):
			quote = c
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteByte(c)
		}
		inWord = true
	}
	if inWord {
		words = append(words, word.String())
	}
	return words
}

// flagValue is the last value of a flag, as the kubelet reads it.
func flagValue(args []string, flag string) (value string, found bool) {
	for i, arg := range args {
		name, inline, hasInline := strings.Cut(arg, "=")
		switch {
		case strings.ReplaceAll(name, "_", "-") != flag:
		case hasInline:
			value, found = inline, true
		case i+1 < len(args):
			value, found = args[i+1], true
		}
	}
	return value, found
}
