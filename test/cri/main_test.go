//go:build linux

// Package cri tests crishim as a CRI server in front of a real containerd, with no kubelet.
package cri

import (
	"testing"

	"github.com/crishim/crishim/test/node"
)

func TestMain(m *testing.M) { node.Main(m, "critest") }
