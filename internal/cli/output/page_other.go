//go:build !windows

package output

import "os"

func showsColour(*os.File) bool { return true }
