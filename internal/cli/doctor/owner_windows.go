package doctor

import "io/fs"

// sameOwners is never asked on Windows, where the shim listens on a pipe.
func sameOwners(fs.FileInfo, fs.FileInfo) (user, group bool) { return false, false }
