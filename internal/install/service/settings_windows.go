package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"

	win "golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
	"golang.org/x/sys/windows/svc/mgr"
)

func (*serviceManager) Setting(service, name string) ([]byte, error) {
	command, dependencies, err := readDefinition(service)
	switch {
	case isMissing(err):
		return nil, nil
	case err != nil:
		return nil, err
	case name == DependenciesSetting:
		return append([]byte{}, dependencies...), nil
	}
	if program, arguments, ok := readNSSM(service, command); ok {
		command = nssmCommand(program, arguments)
	}
	return append([]byte{}, command...), nil
}

func (*serviceManager) SetSetting(service, name string, value []byte) error {
	command, dependencies, err := readDefinition(service)
	switch {
	case value == nil:
		return deleteService(service)
	case isMissing(err) && service == Shim:
		return createShimService(string(value))
	case err != nil:
		return err
	case name == DependenciesSetting:
		return configure(service, command, string(value))
	}
	if program, _, ok := readNSSM(service, command); ok {
		return writeNSSM(service, strings.TrimPrefix(string(value), nssmCommand(program, "")))
	}
	return configure(service, string(value), dependencies)
}

func serviceKey(name string) string { return `SYSTEM\CurrentControlSet\Services\` + name }

// readDefinition reads the service manager's own database, with variables unexpanded.
func readDefinition(name string) (command, dependencies string, err error) {
	if _, err := query(name); err != nil {
		return "", "", err
	}
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, serviceKey(name), registry.QUERY_VALUE)
	if err != nil {
		return "", "", fmt.Errorf("read service %s: %w", name, err)
	}
	defer func() { _ = key.Close() }()
	command, _, err = key.GetStringValue("ImagePath")
	// In a list of dependencies, a plus marks a group.
	for _, list := range []struct{ value, mark string }{{"DependOnService", ""}, {"DependOnGroup", "+"}} {
		names, _, listErr := key.GetStringsValue(list.value)
		if !errors.Is(listErr, registry.ErrNotExist) {
			err = errors.Join(err, listErr)
		}
		for _, name := range names {
			if name != "" {
				dependencies += list.mark + name + "\n"
			}
		}
	}
	if err != nil {
		return "", "", fmt.Errorf("read service %s: %w", name, err)
	}
	return command, dependencies, nil
}

// multiString turns lines into a list that ends with two NULs, also when empty.
func multiString(lines string) *uint16 {
	return &utf16.Encode([]rune(strings.ReplaceAll(lines, "\n", "\x00") + "\x00\x00"))[0]
}

// configure writes these two values alone, where mgr.Service.UpdateConfig would
// write back all of another program's service.
func configure(name, command, dependencies string) error {
	wide, err := win.UTF16PtrFromString(command)
	if err != nil {
		return err
	}
	return withService(name, win.SERVICE_CHANGE_CONFIG, func(service *mgr.Service) error {
		const same = win.SERVICE_NO_CHANGE
		return win.ChangeServiceConfig(service.Handle, same, same, same, wide, nil, nil, multiString(dependencies), nil, nil, nil)
	})
}

func createShimService(command string) error {
	manager, err := mgr.Connect()
	if err != nil {
		return fmt.Errorf("connect to the service manager: %w", err)
	}
	defer func() { _ = manager.Disconnect() }()
	config := mgr.Config{
		StartType:    mgr.StartAutomatic,
		ErrorControl: mgr.ErrorNormal,
		DisplayName:  "crishim",
		Description:  "Sits between the kubelet and containerd, and explains why pods fail to start.",
	}
	dependencies := ""
	if _, err := query("containerd"); err == nil {
		dependencies = "containerd\n"
	}
	words, err := win.DecomposeCommandLine(command)
	if err != nil || len(words) == 0 {
		return errors.New("the service's command is empty")
	}
	service, err := manager.CreateService(Shim, words[0], config, words[1:]...)
	if err != nil {
		return fmt.Errorf("create the service: %w", err)
	}
	defer func() { _ = service.Close() }()
	// Windows repeats the last action for every further failure.
	restart := []mgr.RecoveryAction{{Type: mgr.ServiceRestart, Delay: time.Second}}
	const resetAfterSeconds = 60
	err = errors.Join(
		// CreateService has quoted the words its own way.
		configure(Shim, command, dependencies),
		service.SetRecoveryActions(restart, resetAfterSeconds),
	)
	if err != nil {
		return errors.Join(fmt.Errorf("set the service up: %w", err), service.Delete())
	}
	return nil
}

func deleteService(name string) error {
	err := withService(name, win.DELETE, func(service *mgr.Service) error { return service.Delete() })
	if err != nil && !isMissing(err) && !errors.Is(err, win.ERROR_SERVICE_MARKED_FOR_DELETE) {
		return err
	}
	// Windows removes it when the last handle closes; an open Services window delays that.
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_ = Until(ctx, func() error {
		if _, err := query(name); !isMissing(err) {
			return errors.New("still there")
		}
		return nil
	})
	return nil
}

// NSSM, which kubeadm's scripts use, keeps the real command line in the registry.
func nssmKey(service string) string { return serviceKey(service) + `\Parameters` }

func nssmCommand(program, arguments string) string { return `"` + program + `" ` + arguments }

func readNSSM(service, command string) (program, arguments string, ok bool) {
	if !strings.Contains(strings.ToLower(command), "nssm") {
		return "", "", false
	}
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, nssmKey(service), registry.QUERY_VALUE)
	if err != nil {
		return "", "", false
	}
	defer func() { _ = key.Close() }()
	program, _, err = key.GetStringValue("Application")
	arguments, _, _ = key.GetStringValue("AppParameters")
	return program, arguments, err == nil
}

func writeNSSM(service, arguments string) error {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, nssmKey(service), registry.SET_VALUE)
	if err != nil {
		return fmt.Errorf("open NSSM's settings: %w", err)
	}
	defer func() { _ = key.Close() }()
	return key.SetExpandStringValue("AppParameters", arguments)
}
