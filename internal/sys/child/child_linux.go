package child

import (
	"os"
)

func self() string { return "/proc/self/exe" }

// SetName names this process for ps, which would otherwise call it "exe".
func SetName(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }
