package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type note struct{ Name, Text string }

func (n note) Key() string { return n.Name }

func (n note) Validate() error {
	if n.Text == "" {
		return errors.New("no text")
	}
	return nil
}

func newNotes(t *testing.T, files map[string]string) (*RecordDir[note], *bytes.Buffer) {
	t.Helper()
	var log bytes.Buffer
	state := NewDir(t.TempDir(), LocalDisk{}, slog.New(slog.NewTextHandler(&log, nil)), func(err error) { t.Error(err) })
	state.Resume()
	notes := NewRecordDir[note](state, "notes")
	if err := notes.Save(note{"good", "kept"}); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(notes.dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return notes, &log
}

func names(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestLoadSetsCorruptRecordsAsideAndLeavesNewerOnes(t *testing.T) {
	corrupt := map[string]string{
		"empty.json":   "",
		"cut.json":     `{"format":1,"record":{"Name":"cut","Te`,
		"bare.json":    `{"record":{"Name":"bare","Text":"x"}}`,
		"invalid.json": `{"format":1,"record":{"Name":"invalid"}}`,
		"renamed.json": `{"format":1,"record":{"Name":"other","Text":"x"}}`,
		"huge.json":    `{"format":1,"record":{"Name":"huge","Text":"` + strings.Repeat("x", MaxRecordBytes) + `"}}`,
	}
	files := map[string]string{"newer.json": `{"format":2,"record":[]}`, "123.tmp": "half"}
	for name, content := range corrupt {
		files[name] = content
	}
	notes, log := newNotes(t, files)
	want := []note{{"good", "kept"}}
	if got := notes.Peek(); !slices.Equal(got, want) || len(names(notes.dir)) != len(files)+1 {
		t.Errorf("Peek gave %v and left %v", got, names(notes.dir))
	}
	if got := notes.Load(); !slices.Equal(got, want) {
		t.Errorf("loaded %v", got)
	}
	if left := names(notes.dir); !slices.Equal(left, []string{"good.json", "newer.json"}) {
		t.Errorf("left %v", left)
	}
	if aside := names(filepath.Join(notes.state.Root, CorruptFolder)); len(aside) != len(corrupt) || strings.Count(log.String(), "corrupt record") != len(corrupt) {
		t.Errorf("set aside %v and logged:\n%s", aside, log)
	}
}

func TestDraftOfAKilledWriterGoesWithTheRecordsNextChange(t *testing.T) {
	notes, _ := newNotes(t, map[string]string{
		"good.json.tmp": strings.Repeat("half", 100), "given-up.json.tmp": "half", "0.log": "ours", "0.log.tmp": "not ours",
	})
	notes.Delete("given-up")
	notes.state.Remove(filepath.Join(notes.dir, "0.log"))
	if err := notes.Save(note{"good", "again"}); err != nil {
		t.Fatal(err)
	}
	notes.state.Pause(t.Context())
	if left, got := names(notes.dir), notes.Peek(); !slices.Equal(left, []string{"0.log.tmp", "good.json"}) || !slices.Equal(got, []note{{"good", "again"}}) {
		t.Errorf("left %v with %v", left, got)
	}
}

func TestDebrisIsBounded(t *testing.T) {
	files := map[string]string{}
	for i := range maxSetAside + 5 {
		files[fmt.Sprint(i, ".json")] = "junk"
	}
	notes, _ := newNotes(t, files)
	notes.Load()
	if got := len(names(filepath.Join(notes.state.Root, CorruptFolder))); got != maxSetAside {
		t.Errorf("%d files set aside", got)
	}
}

func TestSaveRefusesUnsafeKeysAndRemakesItsFolder(t *testing.T) {
	notes, _ := newNotes(t, nil)
	for _, key := range []string{"", "../up", "a/b", `a\b`, "a.b"} {
		if err := notes.Save(note{key, "x"}); err == nil || !strings.Contains(err.Error(), "cannot be a file name") {
			t.Errorf("key %q: %v", key, err)
		}
	}
	if err := errors.Join(os.RemoveAll(notes.state.Root), notes.Save(note{"again", "x"})); err != nil || len(notes.Load()) != 1 {
		t.Errorf("saving into a deleted directory: %v", err)
	}
}
