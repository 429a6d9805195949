// Package text turns the bytes of users' files into text.
package text

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode follows a byte order mark for UTF-8 or UTF-16, and drops it. Bytes with
// no mark stay as they are.
func Decode(raw []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // The decoders replace what is invalid.
	return string(decoded)
}

// Read decodes an input of at most limit bytes, a whole number of MiB.
func Read(in io.Reader, limit int) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(in, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(raw) > limit {
		return "", fmt.Errorf("the input is larger than the limit of %d MiB", limit>>20)
	}
	return Decode(raw), nil
}
