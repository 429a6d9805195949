package kernel

import "golang.org/x/sys/windows"

// WindowsBuild is this machine's build number, such as 20348. RtlGetVersion
// gives the true one, whatever the program's manifest says.
func WindowsBuild() int { return int(windows.RtlGetVersion().BuildNumber) }
