package image

import (
	"archive/tar"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// The standard images, which every test node has.
const (
	// Box sleeps. It has busybox, and broken programs under /app: see Standard.
	Box = Domain + "/box:1"
	// Web answers HTTP on port 80.
	Web = Domain + "/web:1"
	// NoCommand has neither an entry point nor a command.
	NoCommand = Domain + "/nocmd:1"
	// GhostUser runs as a user that its /etc/passwd lacks.
	GhostUser = Domain + "/ghostuser:1"
	// Pause is the sandbox image.
	Pause = Domain + "/pause:1"
)

// Busybox is the static busybox from PATH.
var Busybox = sync.OnceValues(func() ([]byte, error) {
	path, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})

// ForeignBinary is a program for arm64, or for amd64 on an arm64 machine.
func ForeignBinary() ([]byte, error) {
	native, err := Busybox()
	if err != nil {
		return nil, err
	}
	machine := elf.EM_AARCH64
	if runtime.GOARCH == "arm64" {
		machine = elf.EM_X86_64
	}
	const machineOffset = 18
	foreign := slices.Clone(native)
	binary.LittleEndian.PutUint16(foreign[machineOffset:], uint16(machine))
	return foreign, nil
}

// DynamicBinary is a program that needs this machine's ELF loader, which no test image has.
func DynamicBinary() ([]byte, error) { return os.ReadFile("/bin/true") }

var baseLayer = sync.OnceValues(func() ([]File, error) {
	busybox, err := Busybox()
	if err != nil {
		return nil, err
	}
	applets, err := exec.Command("busybox", "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("list busybox's applets: %w", err)
	}
	files := []File{
		Dir("/app", 0o755), Dir("/bin", 0o755), Dir("/etc", 0o755), Dir("/tmp", 0o1777), Dir("/var", 0o755), Dir("/var/log", 0o755),
		{Path: "/bin/busybox", Mode: 0o755, Data: busybox},
		Regular("/etc/passwd", 0o644, "root:x:0:0::/:/bin/sh\ncondor:x:64:64::/:/bin/sh\n"),
		Regular("/etc/group", 0o644, "root:x:0:\ncondor:x:64:\n"),
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			files = append(files, Symlink("/bin/"+applet, "busybox"))
		}
	}
	return files, nil
})

// Standard describes the standard images.
func Standard() ([]Image, error) {
	foreign, err := ForeignBinary()
	if err != nil {
		return nil, err
	}
	dynamic, err := DynamicBinary()
	if err != nil {
		return nil, err
	}
	const script = "#!/bin/sh\necho hi\n"
	sleep := []string{"sleep", "3600"}
	return []Image{
		{Name: "box", Config: oci.ImageConfig{Cmd: sleep}, Files: []File{
			{Path: "/app/arm64", Mode: 0o755, Data: foreign},
			{Path: "/app/glibc", Mode: 0o755, Data: dynamic},
			Regular("/app/crlf.sh", 0o755, strings.ReplaceAll(script, "\n", "\r\n")),
			Regular("/app/bom.sh", 0o755, "\ufeff"+script),
			Regular("/app/bash.sh", 0o755, "#!/bin/bash\necho hi\n"),
			Regular("/app/noshebang.sh", 0o755, "echo hi\n"),
			Regular("/app/noexec.sh", 0o644, script),
			Regular("/app/config.yaml", 0o644, "a: 1\n"),
			Dir("/private", 0o700),
			Regular("/private/run.sh", 0o755, script),
			{Path: "/var/log/condor", Type: tar.TypeDir, Mode: 0o755, UID: 64, GID: 64},
		}},
		{Name: "web", Config: oci.ImageConfig{Cmd: serveHTTP}},
		{Name: "nocmd"},
		{Name: "ghostuser", Config: oci.ImageConfig{Cmd: sleep, User: "ghost"}},
		{Name: "pause", Config: oci.ImageConfig{
			Entrypoint: []string{"/bin/sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait"}, User: "65535:65535",
		}},
	}, nil
}

var serveHTTP = []string{"sh", "-c", "echo ok >/tmp/index.html; exec httpd -f -p 80 -h /tmp"}
