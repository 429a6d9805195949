//go:build !linux && !windows

package endpoint

import "net"

func peerPID(net.Conn) int { return 0 }

func programOf(int) string { return "" }
