package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// Protect closes the default directory to all but Administrators and SYSTEM.
// Under ProgramData any user could otherwise plant a configuration or a record
// there. A directory that the admin chose keeps its ACL.
func Protect(dir string) error {
	if !strings.EqualFold(filepath.Clean(dir), filepath.Clean(DefaultDir("windows"))) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, path := range []string{dir, filepath.Join(dir, "config.yaml")} {
		if err := checkOwner(path); err != nil {
			return err
		}
	}
	descriptor, err := windows.SecurityDescriptorFromString("D:P(A;OICI;FA;;;BA)(A;OICI;FA;;;SY)")
	if err != nil {
		return err
	}
	acl, _, err := descriptor.DACL()
	if err == nil {
		err = windows.SetNamedSecurityInfo(dir, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, acl, nil)
	}
	if err != nil {
		return fmt.Errorf("restrict %s to Administrators and SYSTEM: %w", dir, err)
	}
	return nil
}

func checkOwner(path string) error {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the owner of %s: %w", path, err)
	}
	owner, _, err := descriptor.Owner()
	if err != nil {
		return err
	}
	if owner.IsWellKnown(windows.WinBuiltinAdministratorsSid) || owner.IsWellKnown(windows.WinLocalSystemSid) {
		return nil
	}
	if caller, err := windows.GetCurrentProcessToken().GetTokenUser(); err == nil && owner.Equals(caller.User.Sid) {
		return nil
	}
	return fmt.Errorf("%s belongs to another user (%s); check its content, then run: takeown /a /f %[1]s", path, owner)
}
