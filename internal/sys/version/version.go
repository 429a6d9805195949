// Package version tells which build of crishim this is.
package version

import "runtime/debug"

// release is set by the linker in packaged builds.
var release string

// String is the release, or else the module version that go install recorded.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
