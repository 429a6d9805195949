//go:build windows && wine

package windows

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"
)

func serviceKey(name string) string { return `SYSTEM\CurrentControlSet\Services\` + name }

func definition(name string) (command string, dependencies []string, err error) {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, serviceKey(name), registry.QUERY_VALUE)
	if err != nil {
		return "", nil, err
	}
	defer key.Close()
	command, _, err = key.GetStringValue("ImagePath")
	dependencies, _, _ = key.GetStringsValue("DependOnService")
	return command, dependencies, err
}

func withService(name string, use func(*mgr.Service) error) error {
	manager, err := mgr.Connect()
	if err != nil {
		return err
	}
	defer func() { _ = manager.Disconnect() }()
	service, err := manager.OpenService(name)
	if err != nil {
		return err
	}
	defer service.Close()
	return use(service)
}

func serviceStatus(name string) (status svc.Status, err error) {
	err = withService(name, func(service *mgr.Service) error {
		status, err = service.Query()
		return err
	})
	return status, err
}

func serviceExists(name string) bool {
	_, err := serviceStatus(name)
	return !errors.Is(err, windows.ERROR_SERVICE_DOES_NOT_EXIST)
}

func control(name string, command svc.Cmd) error {
	return withService(name, func(service *mgr.Service) error {
		_, err := service.Control(command)
		return err
	})
}

func stopService(name string) error {
	return eventually(func() error {
		status, err := serviceStatus(name)
		if err != nil || status.State == svc.Stopped {
			return err
		}
		return errors.Join(fmt.Errorf("%s is in state %d", name, status.State), control(name, svc.Stop))
	})
}

func startService(name string) error {
	return withService(name, func(service *mgr.Service) error { return service.Start() })
}

func removeService(name string) error {
	if !serviceExists(name) {
		return nil
	}
	if err := errors.Join(stopService(name), withService(name, (*mgr.Service).Delete)); err != nil {
		return err
	}
	return eventually(func() error {
		if serviceExists(name) {
			return fmt.Errorf("%s still exists", name)
		}
		return nil
	})
}

// createService runs a copy of this program under another name.
func createService(name, program string, dependencies []string, args ...string) error {
	if _, err := os.Stat(program); err != nil {
		self, _ := os.Executable()
		content, err := os.ReadFile(self)
		if err = errors.Join(err, os.MkdirAll(`C:\k`, 0o700), os.WriteFile(program, content, 0o700)); err != nil {
			return err
		}
	}
	manager, err := mgr.Connect()
	if err != nil {
		return err
	}
	defer func() { _ = manager.Disconnect() }()
	service, err := manager.CreateService(name, program, mgr.Config{Dependencies: dependencies}, append([]string{name}, args...)...)
	if err != nil {
		return fmt.Errorf("create %s: %w", name, err)
	}
	defer service.Close()
	return service.Start()
}

func startContainerd() error {
	if !serviceExists("containerd") {
		if err := createService("containerd", `C:\k\containerd.exe`, nil); err != nil {
			return err
		}
	}
	return awaitAnswer(runtimePipe)
}

// flagLayout has the endpoint on the service's command line, in its shorter spelling.
func flagLayout() []string {
	return []string{`C:\k\kubelet.exe`, `--root-dir=C:\kubelet data`, "--container-runtime-endpoint=npipe://./pipe/containerd-containerd", "--v=2"}
}

func startKubelet(command []string) error {
	_ = os.Remove(kubeletSaw)
	if err := errors.Join(removeService("kubelet"), createService("kubelet", command[0], []string{"containerd"}, command[1:]...)); err != nil {
		return err
	}
	return eventually(fileHolds(kubeletSaw, "containerd-containerd"))
}
