package errors

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/reasons.md")

func TestEveryReasonHasOneEntry(t *testing.T) {
	sources, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared, listed []string
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?m)^\t\w+ +Reason = "(\w+)"`).FindAllStringSubmatch(string(text), -1) {
			declared = append(declared, match[1])
		}
	}
	for _, e := range Catalogue() {
		listed = append(listed, string(e.Reason))
		if found, _ := Lookup(Reason(strings.ToLower(string(e.Reason)))); found != e || !strings.HasSuffix(e.Meaning, ".") || !strings.HasSuffix(e.Fix, ".") {
			t.Errorf("entry %+v is incomplete, or Lookup gives %+v", e, found)
		}
	}
	slices.Sort(declared)
	slices.Sort(listed)
	if !slices.Equal(declared, listed) {
		t.Errorf("declared: %v\ncatalogue: %v", declared, listed)
	}
}

func TestReasonsPageIsCurrent(t *testing.T) {
	const page = "../../docs/reasons.md"
	want := reasonsPage()
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(page)
	if err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("docs/reasons.md is out of date (%v): run go test ./pkg/errors -update", err)
	}
}

func reasonsPage() string {
	var page strings.Builder
	page.WriteString(`# Reasons

<!-- Generated from pkg/errors by "go test ./pkg/errors -update". Do not edit. -->

Every reason that crishim reports, under its usual class. A real message names the one cause that was found,
and a fix for that cause: see [diagnosis.md](diagnosis.md). ` + "`crishim explain REASON`" + ` prints one entry.
`)
	for _, section := range []struct {
		title, text string
		class       Class
		advisory    bool
	}{
		{"Class spec", "The pod cannot start on this node until it or its image changes. Terminal at once; a stand-in exits 78.", ClassSpec, false},
		{"Class node", "The node needs a change. Described from the first failure, and terminal after `--node-fault-grace`; a stand-in exits 69.", ClassNode, false},
		{"Class transient", "It may pass by itself. Described, and retried by the kubelet.", ClassTransient, false},
		{"Notes on a program's own failure", "The container keeps its reason and exit code, and gains a message. These names show in `crishim explain`, not in the pod's status.", ClassSpec, true},
	} {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Reason | Meaning | Fix |\n|---|---|---|\n", section.title, section.text)
		for _, e := range Catalogue() {
			if e.Class == section.class && e.Advisory == section.advisory {
				fmt.Fprintf(&page, "| `%s` | %s | %s |\n", e.Reason, e.Meaning, e.Fix)
			}
		}
	}
	return page.String()
}
