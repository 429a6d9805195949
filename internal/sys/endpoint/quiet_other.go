//go:build !linux

package endpoint

import "net"

func quiet(conn net.Conn) net.Conn { return conn }
