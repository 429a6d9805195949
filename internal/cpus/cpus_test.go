package cpus

import (
	"runtime"
	"testing"
)

func expect(t *testing.T, when string, want int) {
	t.Helper()
	if got := runtime.GOMAXPROCS(0); got != want {
		t.Errorf("%s: %d CPUs, want %d", when, got, want)
	}
}

func TestEachBorrowerHasACPUOfItsOwn(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	runtime.SetDefaultGOMAXPROCS()
	usual := runtime.GOMAXPROCS(0)
	restore := UseOne()
	expect(t, "at rest", 1)
	first, second := Borrow(), Borrow()
	expect(t, "with two borrowers", 3)
	first()
	expect(t, "with one", 2)
	restore()
	second()
	expect(t, "restored", usual)
}

func TestTheAdminsSettingStands(t *testing.T) {
	t.Setenv("GOMAXPROCS", "5")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	defer UseOne()()
	defer Borrow()()
	expect(t, "with GOMAXPROCS set", 5)
}
