//go:build linux

// Package lint tests that "make lint" judges only the checkout in which it runs.
package lint

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	unchecked = "package sample\n\nimport \"os\"\n\nfunc Clean() {\n\tos.Remove(\"x\")\n}\n"
	finding   = "sample.go:6:11: Error return value of `os.Remove` is not checked"
)

var excused = strings.Replace(unchecked, `("x")`, `("x") //nolint:errcheck`, 1)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeSource(t *testing.T, dir, source string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, "sample.go"), []byte(source), 0o600))
}

// newCheckout makes a module of one file, with the project's Makefile and scripts.
func newCheckout(t *testing.T, source string) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	must(t, err)
	dir := filepath.Join(t.TempDir(), "my checkout")
	must(t, os.Mkdir(dir, 0o700))
	for _, name := range []string{"Makefile", "hack"} {
		must(t, os.Symlink(filepath.Join(root, name), filepath.Join(dir, name)))
	}
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module sample\n\ngo 1.26.0\n"), 0o600))
	writeSource(t, dir, source)
	return dir
}

// wantFinding lints a checkout, and requires that it fails with the finding or that it passes.
func wantFinding(t *testing.T, dir string, want bool) {
	t.Helper()
	output, err := exec.Command("make", "-C", dir, "lint-linux").CombinedOutput()
	if failed := new(exec.ExitError); !errors.As(err, &failed) {
		must(t, err)
	}
	if (err != nil) != want || strings.Contains(string(output), finding) != want {
		t.Fatalf("want the finding: %t; make returned %v:\n%s", want, err, output)
	}
}

func TestOtherCheckoutsDoNotChangeTheVerdict(t *testing.T) {
	// This stands for the user's cache, which all checkouts would share.
	t.Setenv("GOLANGCI_LINT_CACHE", t.TempDir())

	t.Run("one that was moved away adds no finding", func(t *testing.T) {
		dir := newCheckout(t, excused)
		wantFinding(t, dir, false)
		must(t, os.Rename(dir, dir+" moved"))
		wantFinding(t, dir+" moved", false)
	})
	t.Run("one that excuses a finding does not hide it", func(t *testing.T) {
		other := newCheckout(t, unchecked)
		wantFinding(t, other, true)
		writeSource(t, other, excused)
		wantFinding(t, newCheckout(t, unchecked), true)
	})
}
