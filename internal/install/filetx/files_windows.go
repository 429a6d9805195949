package filetx

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	win "golang.org/x/sys/windows"
)

const asideSuffix = ".crishim-old"

func replaceFile(draft, file string) error {
	err := os.Rename(draft, file)
	if err == nil {
		return nil
	}
	aside, asideErr := moveAside(file)
	if asideErr != nil {
		return err
	}
	if err := os.Rename(draft, file); err != nil {
		return errors.Join(err, os.Rename(aside, file))
	}
	return nil
}

func removeFile(file string) error {
	sweep(file)
	err := os.Remove(file)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, asideErr := moveAside(file); asideErr != nil {
		return err
	}
	return nil
}

// moveAside frees the name of a running program, which Windows can rename and
// cannot delete. The file goes at the next change or the next boot.
func moveAside(file string) (string, error) {
	sweep(file)
	aside := fmt.Sprintf("%s.%d%s", file, time.Now().UnixNano(), asideSuffix)
	if err := os.Rename(file, aside); err != nil {
		return "", err
	}
	if name, err := win.UTF16PtrFromString(aside); err == nil {
		_ = win.MoveFileEx(name, nil, win.MOVEFILE_DELAY_UNTIL_REBOOT)
	}
	return aside, nil
}

func sweep(file string) {
	old, _ := filepath.Glob(file + ".*" + asideSuffix)
	for _, aside := range old {
		_ = os.Remove(aside)
	}
}

// copyAccess gives a draft the ACL of the file that it replaces.
func copyAccess(file, draft string) error {
	descriptor, err := win.GetNamedSecurityInfo(file, win.SE_FILE_OBJECT, win.DACL_SECURITY_INFORMATION)
	if err != nil || descriptor == nil {
		return nil //nolint:nilerr // A new file takes its directory's ACL.
	}
	acl, _, err := descriptor.DACL()
	if err != nil {
		return nil //nolint:nilerr // The file has no ACL.
	}
	var what win.SECURITY_INFORMATION = win.DACL_SECURITY_INFORMATION
	if control, _, err := descriptor.Control(); err == nil && control&win.SE_DACL_PROTECTED != 0 {
		what |= win.PROTECTED_DACL_SECURITY_INFORMATION
	}
	return win.SetNamedSecurityInfo(draft, win.SE_FILE_OBJECT, what, nil, nil, acl, nil)
}
