// Package tools pins the Go programs that hack/install-tools builds.
//
// Keep the libraries that this module shares with crishim's at the same
// versions, so that a new machine compiles them once.
package tools

// critest is a test binary, which a tool directive cannot name, so its packages are imported.
import (
	_ "sigs.k8s.io/cri-tools/pkg/benchmark"
	_ "sigs.k8s.io/cri-tools/pkg/validate"
)
