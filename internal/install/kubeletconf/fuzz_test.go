package kubeletconf

import (
	"testing"
)

const shimPipe = "npipe:////./pipe/crishim"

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
		parse := func(text string) *unitFile {
			unit := &unitFile{launch: launch{env: parseEnvironment(text)}}
			unit.apply(text)
			return unit
		}
		if unit := parse(text); unit.execStart != "" {
			longer := parse(OverrideHeading + unit.execStart + " --added\n")
			if longer.execStart != unit.execStart+" --added" {
				t.Fatalf("ExecStart %q became %q", unit.execStart, longer.execStart)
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
