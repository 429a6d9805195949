//go:build !windows

package main

import "os"

func showsColour(*os.File) bool { return true }
