package main

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestTranslateCommand(t *testing.T) {
	const spec, fitted = `{"linux":{"sysctl":{"a":"1"}},"windows":{}}` + "\n", `{"windows":{}}` + "\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(spec)
	for _, c := range []struct {
		name, args, stdin string
		code              int
		stdout, stderr    string
	}{
		{"edits", "--os windows -", spec, 0, fitted, `dropped linux.sysctl = {"a":"1"}: Windows has no sysctls`},
		{"byte order mark", "--os windows -", "\xef\xbb\xbf" + spec, 0, fitted, "dropped linux"},
		{"UTF-16", "--os windows -", utf16, 0, fitted, "dropped linux"},
		{"refused", "--os windows -", `{"linux":{"namespaces":[{"type":"user"}]}}`, exitFailure, "", "UnsupportedOnWindows"},
		{"no OS", "-", spec, exitUsage, "", "--os windows"},
		{"empty", "--os linux -", "", exitUsage, "", "is empty"},
		{"not JSON", "--os linux -", "{\n,", exitUsage, "", "line 2"},
		{"missing", "--os linux missing.json", "", exitUsage, "", "missing.json"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var stdout, stderr bytes.Buffer
			root := newRootCommand()
			root.SetIn(strings.NewReader(c.stdin))
			root.SetOut(&stdout)
			root.SetErr(&stderr)
			code := run(root, append([]string{"translate"}, strings.Fields(c.args)...))
			if code != c.code || stdout.String() != c.stdout || !strings.Contains(stderr.String(), c.stderr) {
				t.Errorf("exit code %d, output %q, errors %q", code, &stdout, &stderr)
			}
		})
	}
}
