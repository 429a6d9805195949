package install

import (
	"bytes"
	"errors"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/crishim/crishim/internal/sys/text"
)

const utf8BOM = "\xef\xbb\xbf"

// decode gives a file's text, and the way to write changed text in the same
// encoding. Windows PowerShell saves UTF-16 unless told otherwise.
func decode(data []byte) (content string, encode func(string) []byte, err error) {
	content = text.Decode(data)
	if strings.ContainsRune(content, 0) {
		return "", nil, errors.New("it holds NUL bytes; save it as UTF-8")
	}
	for _, candidate := range []func(string) []byte{
		func(content string) []byte { return []byte(content) },
		func(content string) []byte { return []byte(utf8BOM + content) },
		utf16Encoder(unicode.LittleEndian), utf16Encoder(unicode.BigEndian),
	} {
		if bytes.Equal(candidate(content), data) {
			return content, candidate, nil
		}
	}
	return "", nil, errors.New("it is not valid UTF-16; save it as UTF-8")
}

func utf16Encoder(order unicode.Endianness) func(string) []byte {
	return func(content string) []byte {
		data, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(utf8BOM + content)) // All of Unicode fits UTF-16.
		return data
	}
}

func newlineOf(content string) string {
	if strings.Contains(content, "\r\n") {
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
	values := flagValues(args, flag)
	if len(values) == 0 {
		return "", false
	}
	return values[len(values)-1], true
}

func flagValues(args []string, flag string) (values []string) {
	for i, arg := range args {
		name, inline, hasInline := strings.Cut(arg, "=")
		switch {
		case strings.ReplaceAll(name, "_", "-") != flag:
		case hasInline:
			values = append(values, inline)
		case i+1 < len(args):
			values = append(values, args[i+1])
		}
	}
	return values
}
