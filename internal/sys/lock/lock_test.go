package lock

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestSecondLockNamesTheHolderUntilItLetsGo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "lock")
	first, err := Acquire(path)
	if err != nil {
		t.Fatal(err)
	}
	var held *HeldError
	if _, err := Acquire(path); !errors.As(err, &held) || held.PID != os.Getpid() {
		t.Errorf("the second lock failed with %v, want this process as holder", err)
	}
	first.Release()
	second, err := Acquire(path)
	if err != nil {
		t.Fatal(err)
	}
	second.Release()
}
