package filetx

import (
	"bytes"
	"testing"
)

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xff\xfe\xe9\x00\r\x00\n\x00"))
	f.Add([]byte(utf8BOM + "a"))
	f.Add([]byte("\xfe\xff\xd8\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, encode, err := Decode(data); err == nil && !bytes.Equal(encode(text), data) {
			t.Fatalf("%q came back as %q", data, encode(text))
		}
	})
}
