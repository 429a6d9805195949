package manifest

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// ReadText reads at most limit bytes of UTF-8 or UTF-16, with or without a byte
// order mark, and returns them as UTF-8 without one.
func ReadText(in io.Reader, limit int) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(in, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(raw) > limit {
		return "", fmt.Errorf("the input is larger than the limit of %d MiB", limit>>20)
	}
	if order, wide := utf16Order(raw); wide {
		if raw, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(raw); err != nil {
			return "", fmt.Errorf("read UTF-16: %w", err)
		}
	}
	// Files that were joined with cat have a mark at each seam.
	return strings.ReplaceAll(strings.TrimLeft(string(raw), byteOrderMark), "\n"+byteOrderMark, "\n"), nil
}

const (
	byteOrderMark = "\uFEFF"
	noBreakSpace  = "\u00A0"
)

// utf16Order recognises UTF-16 by its mark, or by two ASCII characters at its start.
func utf16Order(raw []byte) (order unicode.Endianness, wide bool) {
	ascii := func(low, high int) bool {
		return len(raw) >= 4 && raw[low] != 0 && raw[high] == 0 && raw[low+2] != 0 && raw[high+2] == 0
	}
	switch {
	case bytes.HasPrefix(raw, []byte{0xFF, 0xFE}) || ascii(0, 1):
		return unicode.LittleEndian, true
	case bytes.HasPrefix(raw, []byte{0xFE, 0xFF}) || ascii(1, 0):
		return unicode.BigEndian, true
	}
	return order, false
}

// checkCharacters finds what the YAML parser refuses without naming a line.
func checkCharacters(name, text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		control := strings.IndexFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' })
		switch {
		case !utf8.ValidString(line):
			return &Error{name, number, "this line is not valid UTF-8; save the file as UTF-8 or UTF-16"}
		case control >= 0:
			return &Error{name, number, fmt.Sprintf("the control character %U is not allowed", line[control])}
		}
	}
	return nil
}
