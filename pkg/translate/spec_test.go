package translate

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

var specCases = []struct {
	name, spec string
	node       Node
	// want is empty for a spec that must come back as it is.
	want, fields string
}{
	{name: "containerd's own", node: onWindows, spec: `{ "process": {"user": {"uid": 0, "gid": 0, "username": "ContainerUser"}}, "linux": null, "windows": {} }`},
	{name: "empty linux section", node: onWindows, spec: `{"linux":{},"windows":{}}`, want: `{"windows":{}}`, fields: "linux"},
	{name: "keys in another case, twice", node: onWindows, spec: `{"Linux":{},"LINUX":{"Sysctl":{"a":"1"}}}`, want: `{}`, fields: "linux linux linux.sysctl"},
	{
		name: "unknown fields and large numbers", node: onWindows,
		spec: `{"z":18446744073709551615,"process":{"future":[1e400,"<\u00e9>"],"env":["A=secret"],"noNewPrivileges":true,"user":{"uid":5,"username":"u"}},"a":1}`,
		want: `{"z":18446744073709551615,"process":{"future":[1e400,"<\u00e9>"],"env":["A=secret"],"user":{"username":"u"}},"a":1}`, fields: "process.noNewPrivileges process.user.uid",
	},
	{
		name: "mounts", node: onWindows,
		spec:   `{"root":{"readonly":true},"mounts":[{"type":"proc"},{"source":"C:\\a","options":["rbind","rro"],"uidMappings":[{}]},{"options":["rw"]}]}`,
		want:   `{"root":{},"mounts":[{"source":"C:\\a","options":["ro"]},{"options":["rw"]}]}`,
		fields: "root.readonly mounts[0] mounts[1].options mounts[1].uidMappings",
	},
	{name: "layout", node: onWindows, spec: "{\n\t\"linux\": {},\n\t\"a\": [1]\n}\n", want: "{\n\t\"a\": [\n\t\t1\n\t]\n}\n", fields: "linux"},
	{name: "other shapes are the runtime's to judge", node: onWindows, spec: `{"process":[],"mounts":{"type":"proc"},"root":3}`},
	{name: "Linux guest", node: Node{OS: Windows, LinuxGuest: true}, spec: `{"linux":{"namespaces":[{"type":"user"}]},"windows":{}}`},
	{
		name: "stray windows section", node: Node{OS: Linux},
		spec: `{"process":{"noNewPrivileges":true},"windows":{"credentialSpec":"secret"},"linux":{}}`,
		want: `{"process":{"noNewPrivileges":true},"linux":{}}`, fields: "windows",
	},
}

func TestSpec(t *testing.T) {
	for _, c := range specCases {
		t.Run(c.name, func(t *testing.T) {
			if c.want == "" {
				c.want = c.spec
			}
			got, result, err := Spec([]byte(c.spec), c.node)
			var fields []string
			for _, edit := range result.Edits {
				fields = append(fields, edit.Field)
			}
			if err != nil || string(got) != c.want || strings.Join(fields, " ") != c.fields {
				t.Errorf("got %s, edits %v, error %v", got, fields, err)
			}
			if strings.Contains(result.Annotation(), "secret") || result.Rejection() != nil {
				t.Errorf("annotation %s, rejection %v", result.Annotation(), result.Rejection())
			}
		})
	}
}

func TestSpecWithUserNamespaceIsRefused(t *testing.T) {
	spec := []byte(`{"linux":{"namespaces":[{"type":"pid"},{"type":"user"}]}}`)
	if got, result, err := Spec(spec, onWindows); err != nil || result.Refusal == nil || !bytes.Equal(got, spec) {
		t.Errorf("got %s, %+v, %v", got, result, err)
	}
}

func TestBadSpecs(t *testing.T) {
	for spec, want := range map[string]string{
		"":                                  "line 1",
		"{\n\"a\": 1,\n}":                   "line 3",
		"[]":                                "not a JSON object",
		"{} {}":                             "not valid JSON",
		strings.Repeat(`{"a":`, 20000):      "depth",
		strings.Repeat(" ", MaxSpecBytes+1): "larger than 16 MiB",
	} {
		if _, _, err := Spec([]byte(spec), onWindows); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", spec, err, want)
		}
	}
}

// runtime-spec tags each field with the platforms that have it.
func TestEveryLinuxFieldOfTheSpecIsDropped(t *testing.T) {
	for kind, dropped := range map[reflect.Type][]specField{
		reflect.TypeFor[specs.Process](): processFields, reflect.TypeFor[specs.User](): userFields, reflect.TypeFor[specs.Mount](): mountFields,
	} {
		for field := range kind.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			platforms := field.Tag.Get("platform")
			// hcsshim has mount types of its own, so a type is judged by its value.
			linuxOnly := strings.Contains(platforms, "linux") && !strings.Contains(platforms, "windows") && key != "type"
			if linuxOnly != slices.ContainsFunc(dropped, func(f specField) bool { return f.key == key }) {
				t.Errorf("%s.%s is for %q, and the policy disagrees", kind.Name(), key, platforms)
			}
		}
	}
}

func checkSpecProperties(t *testing.T, spec []byte) {
	t.Helper()
	for _, node := range []Node{onWindows, {OS: Linux}} {
		once, first, err := Spec(spec, node)
		if err != nil {
			return
		}
		if bytes.Equal(once, spec) != (len(first.Edits) == 0) {
			t.Fatalf("edits %v do not tell how %s became %s", first.Edits, spec, once)
		}
		twice, second, err := Spec(once, node)
		if err != nil || len(second.Edits) > 0 || !bytes.Equal(once, twice) {
			t.Fatalf("%s became %s, and then %s: %v", spec, once, twice, err)
		}
		var left struct{ Linux, Windows *json.RawMessage }
		if err := json.Unmarshal(once, &left); err != nil {
			t.Fatal(err)
		}
		if first.Refusal == nil && (node.OS == Windows && left.Linux != nil || node.OS == Linux && left.Windows != nil) {
			t.Fatalf("%s keeps the other OS's section on %s", once, node.OS)
		}
	}
}

func TestRandomSpecs(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	keys := strings.Fields("linux windows process user uid root readonly mounts options type capabilities namespaces future")
	leaves := strings.Fields(`null true 0 9223372036854775807 "proc" "user" "rro" "rbind"`)
	var value func(depth int, object bool) string
	value = func(depth int, object bool) string {
		if depth == 0 || !object && random.IntN(4) == 0 {
			return leaves[random.IntN(len(leaves))]
		}
		items := make([]string, random.IntN(5))
		for i := range items {
			if items[i] = value(depth-1, random.IntN(2) == 0); object {
				items[i] = `"` + keys[random.IntN(len(keys))] + `":` + items[i]
			}
		}
		if object {
			return "{\n " + strings.Join(items, ",") + "}"
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	for range 2000 {
		checkSpecProperties(t, []byte(value(4, true)))
	}
}

func FuzzSpec(f *testing.F) {
	for _, c := range specCases {
		f.Add([]byte(c.spec))
	}
	f.Fuzz(checkSpecProperties)
}
