package install

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
)

func FuzzConfig(f *testing.F) {
	for _, seed := range []string{"a: 1", "{\"a\":1}", "containerRuntimeEndpoint: ''\n", "containerRuntimeEndpoint:\r\na: |\r\n x", "  a: &x [1]\n  b: *x\n---\nc: 1", "? a\n: 1\n? b\n: 2\n..."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		changed, _, err := setInConfig(text, shimPipe)
		if err != nil {
			return
		}
		before, _ := parseConfig(text)
		after, err := parseConfig(changed)
		if err != nil || configValue(after, runtimeKey) != shimPipe {
			t.Fatalf("%q became %q: %v", text, changed, err)
		}
		for i := 0; i < len(before.Content); i += 2 {
			if key := before.Content[i].Value; key != runtimeKey && configValue(before, key) != configValue(after, key) {
				t.Fatalf("%q became %q, which changes %q", text, changed, key)
			}
		}
	})
}

func FuzzUnit(f *testing.F) {
	f.Add(kubeadmUnit)
	f.Add("[Service]\r\nEnvironment=\"A=--v 2\"\r\nExecStart=kubelet \\\r\n#x\r\n $A ${A} --container-runtime-endpoint '/a'\\")
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range flagPlaces(text) {
			if text[p.start:p.end] != p.value || p.value == "" {
				t.Fatalf("%+v in %q", p, text)
			}
		}
		parse := func(text string) *service {
			unit := &service{launch: launch{env: parseEnvironment(text)}}
			unit.apply(text)
			return unit
		}
		if unit := parse(text); unit.execStart != "" {
			longer := parse(overrideHeading + unit.execStart + " --added\n")
			if longer.execStart != unit.execStart+" --added" {
				t.Fatalf("ExecStart %q became %q", unit.execStart, longer.execStart)
			}
		}
	})
}

func FuzzWords(f *testing.F) {
	f.Add(`/opt/my "dir"\crishim`)
	f.Fuzz(func(t *testing.T, word string) {
		if got := splitWords(unitWord(word)+" x", linux); !slices.Equal(got, []string{strings.ReplaceAll(word, "%", "%%"), "x"}) {
			t.Fatalf("%q came back as %q", word, got)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(inUTF16("é\r\n")))
	f.Add([]byte(utf8BOM + "a"))
	f.Add([]byte("\xfe\xff\xd8\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, encode, err := decode(data); err == nil && !bytes.Equal(encode(text), data) {
			t.Fatalf("%q came back as %q", data, encode(text))
		}
	})
}

func FuzzRecord(f *testing.F) {
	seed, err := os.ReadFile("testdata/format-1/record.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		node := Node{OS: linux}
		if parsed, err := node.parseRecord(data); err == nil {
			if previous, upstream := node.endpointsOf(parsed, nil); previous.Path == "" || upstream.Path == "" {
				t.Fatalf("accepted %+v", parsed)
			}
		}
	})
}

func TestEnvironmentFiles(t *testing.T) {
	env := parseEnvironment("# A=no\n B = plain \"words\" \nC=\"two\nD=lines \\\"q\\\"\"\r\nE='a\\b'\nF=con\\\ntinued\n")
	for name, want := range map[string]string{"A": "", "B": `plain "words"`, "C": "two\nD=lines \"q\"", "D": "", "E": `a\b`, "F": "continued"} {
		if env[name] != want {
			t.Errorf("%s is %q, want %q", name, env[name], want)
		}
	}
}
