package errors

import (
	"strings"
	"testing"
)

func TestCheckMemoryLimit(t *testing.T) {
	for _, c := range []struct {
		bytes         int64
		written, want string
	}{
		{1, "128m", "Write 128Mi"},
		{1, "", "suffix m"},
		{512, "512", "bare number means bytes"},
		{100 << 10, "100Ki", "is 100Ki"},
		{0, "0", ""},
		{128 << 10, "128Ki", ""},
		{1288490189, "1288490188800m", ""},
	} {
		got := CheckMemoryLimit(c.bytes, c.written)
		if got.Known() != (c.want != "") || !strings.Contains(got.Message(), c.want) {
			t.Errorf("%d bytes, written %q: got %q, want %q", c.bytes, c.written, got, c.want)
		}
	}
}

func TestCheckEnvironment(t *testing.T) {
	longest := "hunter2" + strings.Repeat("x", 128<<10-len("KEY=hunter2\x00"))
	for value, want := range map[string]string{"hunter2": "", longest: "", longest + "x": "KEY is too large", "hunter2\x00": "KEY holds a NUL"} {
		got := CheckEnvironment("KEY", value)
		if got.Known() != (want != "") || !strings.Contains(got.Message(), want) || strings.Contains(got.Message(), "hunter2") {
			t.Errorf("a value of %d bytes: got %q, want %q", len(value), got, want)
		}
	}
}

func TestMessageKeepsTheFixWhenItIsCut(t *testing.T) {
	d := Diagnosis{Reason: CommandNotFound, Cause: strings.Repeat("é\x1b", 900), Fix: "Mend it.", RuntimeSaid: "no"}
	if got := d.String(); len(got) > MaxMessageBytes || !strings.HasSuffix(got, "... Mend it.") || strings.Contains(got, "\x1b") {
		t.Errorf("got %d bytes: %q", len(got), got)
	}
}
