package install

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/crishim/crishim/internal/install/kubeletconf"
)

func FuzzWords(f *testing.F) {
	f.Add(`/opt/my "dir"\crishim`)
	f.Fuzz(func(t *testing.T, word string) {
		if got := kubeletconf.SplitWords(kubeletconf.UnitWord(word)+" x", linux); !slices.Equal(got, []string{strings.ReplaceAll(word, "%", "%%"), "x"}) {
			t.Fatalf("%q came back as %q", word, got)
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
