package endpoint

import (
	"strings"
	"testing"
)

var spellings = map[string]Endpoint{
	"unix:///run/a.sock":      {Path: "/run/a.sock"},
	"unix:/run/a.sock":        {Path: "/run/a.sock"},
	"/run//x/../a.sock":       {Path: "/run/a.sock"},
	"/run/50% of?#.sock":      {Path: "/run/50% of?#.sock"},
	"a.sock":                  {Path: "a.sock"},
	"npipe://./pipe/shim":     {Path: `\\.\pipe\shim`, Pipe: true},
	"npipe:////./pipe/shim":   {Path: `\\.\pipe\shim`, Pipe: true},
	`npipe://\\.\pipe\shim`:   {Path: `\\.\pipe\shim`, Pipe: true},
	`\\.\PIPE\shim`:           {Path: `\\.\pipe\shim`, Pipe: true},
	DefaultListen("linux"):    {Path: "/run/crishim/crishim.sock"},
	DefaultRuntime("linux"):   {Path: "/run/containerd/containerd.sock"},
	DefaultListen("windows"):  {Path: `\\.\pipe\crishim`, Pipe: true},
	DefaultRuntime("windows"): {Path: `\\.\pipe\containerd-containerd`, Pipe: true},
}

func TestParse(t *testing.T) {
	for text, want := range spellings {
		if got, err := Parse(text); got != want {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		" ":                            "empty",
		"unix://":                      "no path",
		"tcp://127.0.0.1:1":            `"tcp://" is not supported`,
		"npipe://server/pipe/x":        "not a local pipe",
		"npipe://./pipe/":              "not a local pipe",
		"@abstract":                    "no permissions",
		"/" + strings.Repeat("x", 107): "at most 107 bytes",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) fails with %v, want %q", text, err, want)
		}
	}
}

func FuzzParseRoundTrips(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := Parse(text)
		if err != nil {
			return
		}
		if second, err := Parse(first.String()); second != first {
			t.Errorf("%q gives %+v, which reads back as %+v, %v", text, first, second, err)
		}
	})
}
