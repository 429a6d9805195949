//go:build windows && wine

package windows

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/windows/registry"
	"golang.org/x/sys/windows/svc"

	"github.com/crishim/crishim/internal/sys/endpoint"
)

const (
	installed = `C:\Program Files\crishim\crishim.exe`
	stateDir  = `C:\ProgramData\crishim`
)

func pidOf(t *testing.T, service string) uint32 {
	t.Helper()
	status, err := serviceStatus(service)
	if err != nil || status.State != svc.Running {
		t.Fatalf("%s is not running: %+v, %v", service, status, err)
	}
	return status.ProcessId
}

func wantKubelet(t *testing.T, command, reached string, dependencies ...string) {
	t.Helper()
	gotCommand, gotDependencies, err := definition("kubelet")
	must(t, err)
	if gotCommand != command || !slices.Equal(gotDependencies, dependencies) {
		t.Errorf("the kubelet runs %s after %q, want %s after %q", gotCommand, gotDependencies, command, dependencies)
	}
	pidOf(t, "kubelet")
	must(t, eventually(fileHolds(kubeletSaw, reached)))
}

func wantNoShim(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(installed); err == nil || serviceExists("crishim") {
		t.Error("the service or its binary is still there")
	}
}

// knock takes the first connection to each new pipe of the shim, which Wine
// never accepts, so that the installer does not wait on it.
func knock(ctx context.Context) {
	pipe, _ := endpoint.Parse(shimPipe)
	for ctx.Err() == nil {
		if conn, err := pipe.Dial(ctx); err == nil {
			_ = conn.Close()
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func withKubelet(t *testing.T, command []string) (original string) {
	t.Helper()
	must(t, startKubelet(command))
	go knock(t.Context())
	t.Cleanup(func() {
		must(t, errors.Join(removeService("kubelet"), removeService("crishim")))
		_ = os.RemoveAll(filepath.Dir(installed))
	})
	original, _, err := definition("kubelet")
	must(t, err)
	return original
}

func TestServiceFromInstallToRemoval(t *testing.T) {
	original := withKubelet(t, flagLayout())
	moved := strings.Replace(original, "npipe://./pipe/containerd-containerd", shimPipe, 1)

	run(t, 0, binary(), "install")
	wantKubelet(t, moved, shimPipe, "containerd", "crishim")
	command, dependencies, err := definition("crishim")
	must(t, err)
	wantText(t, command, `"`+installed+`" serve --windows-service`, runtimePipe)
	if !slices.Equal(dependencies, []string{"containerd"}) {
		t.Errorf("crishim starts after %q", dependencies)
	}
	must(t, fileHolds(stateDir+`\crishim.log`, `"msg":"serving"`)())

	t.Run("a second shim is refused", func(t *testing.T) {
		wantText(t, run(t, 1, binary(), "serve", "--listen=npipe://./pipe/other"), "another crishim is running")
	})
	t.Run("status reaches the service", func(t *testing.T) {
		wantText(t, run(t, 0, binary(), "status", "-o", "json"), `"healthy": true`)
	})
	t.Run("paramchange reloads", func(t *testing.T) {
		whileExists(t, stateDir+`\config.yaml`, "mode: observe\r\n")
		must(t, control("crishim", svc.ParamChange))
		must(t, eventually(fileHolds(stateDir+`\crishim.log`, `"msg":"reloaded","mode":"observe"`)))
	})
	t.Run("stop and start", func(t *testing.T) {
		must(t, errors.Join(stopService("kubelet"), stopService("crishim")))
		if status, _ := serviceStatus("crishim"); status.Win32ExitCode != 0 {
			t.Errorf("a stop looks like a failure, which Windows would restart: %+v", status)
		}
		must(t, errors.Join(startService("crishim"), awaitAnswer(shimPipe), startService("kubelet")))
	})
	t.Run("an upgrade replaces the running binary", func(t *testing.T) {
		content, err := os.ReadFile(binary())
		must(t, err)
		whileExists(t, `C:\k\newer.exe`, string(content)+"a newer build")
		before := pidOf(t, "crishim")
		run(t, 0, `C:\k\newer.exe`, "install")
		must(t, fileHolds(installed, "a newer build")())
		if pidOf(t, "crishim") == before {
			t.Error("the old process is still serving")
		}
	})

	run(t, 0, installed, "uninstall")
	wantKubelet(t, original, "containerd-containerd", "containerd")
	wantNoShim(t)
}

func TestInstallRollsBackWhenTheShimDoesNotAnswer(t *testing.T) {
	original := withKubelet(t, flagLayout())
	before := pidOf(t, "kubelet")
	must(t, os.MkdirAll(stateDir, 0o700))
	whileExists(t, stateDir+`\config.yaml`, "mdoe: observe\n")
	wantText(t, run(t, 1, binary(), "install"), "the nearest is mode", "Nothing was changed")
	must(t, os.WriteFile(stateDir+`\config.yaml`, []byte("listen: npipe://./pipe/containerd-containerd\n"), 0o600))
	wantText(t, run(t, 1, binary(), "install"), "crishim does not answer", "rolled back")
	must(t, fileHolds(stateDir+`\crishim.log`, "own socket")())
	wantKubelet(t, original, "containerd-containerd", "containerd")
	wantNoShim(t)
	if pidOf(t, "kubelet") != before {
		t.Error("the kubelet was restarted")
	}
}

func TestKubeadmUnderNSSM(t *testing.T) {
	const flags = `KUBELET_KUBEADM_ARGS="--container-runtime-endpoint=` + runtimePipe + ` --node-ip=192.0.2.7"` + "\r\n"
	must(t, os.MkdirAll(filepath.Dir(kubeadmFlags), 0o700))
	whileExists(t, kubeadmFlags, flags)
	original := withKubelet(t, []string{`C:\k\nssm.exe`})
	whileExists(t, `C:\k\StartKubelet.ps1`, `$flags = Get-Content /var/lib/kubelet/kubeadm-flags.env`)
	key, _, err := registry.CreateKey(registry.LOCAL_MACHINE, serviceKey("kubelet")+`\Parameters`, registry.SET_VALUE)
	must(t, err)
	must(t, errors.Join(
		key.SetExpandStringValue("Application", `C:\Windows\System32\WindowsPowerShell\v1.0\powershell.exe`),
		key.SetExpandStringValue("AppParameters", `-NoProfile C:\k\StartKubelet.ps1`), key.Close()))

	t.Run("rolls back when the kubelet does not come up", func(t *testing.T) {
		whileExists(t, refuseShim, "")
		wantText(t, run(t, 1, binary(), "install", "--timeout=12s"), "Restarting the kubelet", "Every change was rolled back")
		must(t, fileHolds(kubeadmFlags, flags)())
		wantKubelet(t, original, runtimePipe, "containerd")
		wantNoShim(t)
	})

	run(t, 0, binary(), "install")
	must(t, fileHolds(kubeadmFlags, strings.Replace(flags, runtimePipe, shimPipe, 1))())
	wantKubelet(t, original, shimPipe, "containerd", "crishim")
}
