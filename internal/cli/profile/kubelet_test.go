package profile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFlagsCountOverDropInsAndThoseOverTheFile(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"config.json": `{"allowedUnsafeSysctls": ["file"]}`, "1.conf": "allowedUnsafeSysctls: [first]",
		"2.conf": "allowedUnsafeSysctls: [second]", "3.conf": "maxPods: 3",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]string{
		"kubelet":                      "",
		"kubelet --config config.json": "file",
		"kubelet --config-dir=. --config=config.json":                                          "second",
		"kubelet --config=config.json --allowed-unsafe-sysctls=a,b --allowed-unsafe-sysctls c": "a b c",
	} {
		if got, err := allowedSysctls(strings.Fields(args), dir); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: %v, %v", args, got, err)
		}
	}
	if got, err := allowedSysctls([]string{"--config=gone"}, dir); err == nil {
		t.Errorf("a missing file allows %v", got)
	}
}
