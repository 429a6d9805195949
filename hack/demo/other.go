//go:build !linux

// Command demo needs Linux.
package main

import "log"

func main() { log.Fatal("demo: cannot run here: it needs Linux") }
