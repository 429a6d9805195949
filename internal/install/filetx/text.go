package filetx

import (
	"bytes"
	"errors"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/crishim/crishim/internal/sys/text"
)

const utf8BOM = "\xef\xbb\xbf"

// Decode gives a file's text, and the way to write changed text in the same
// encoding. Windows PowerShell saves UTF-16 unless told otherwise.
func Decode(data []byte) (content string, encode func(string) []byte, err error) {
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

// NewlineOf is the line end that a text uses.
func NewlineOf(content string) string {
	if strings.Contains(content, "\r\n") {
		return "\r\n"
	}
	return "\n"
}
