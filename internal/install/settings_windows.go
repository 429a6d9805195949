package install

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"
	"unsafe"

	win "golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
	"golang.org/x/sys/windows/svc/mgr"
)

// Setting reads the two values alone, and SetSetting changes one alone:
// mgr.Service.UpdateConfig would write back all of another program's service.
func (*serviceManager) Setting(service, name string) ([]byte, error) {
	command, dependencies, err := readDefinition(service)
	switch {
	case isMissing(err):
		return nil, nil
	case err != nil:
		return nil, err
	case name == dependenciesSetting:
		return append([]byte{}, dependencies...), nil
	}
	if program, arguments, ok := readNSSM(service, command); ok {
		command = nssmCommand(program, arguments)
	}
	return append([]byte{}, command...), nil
}

func (*serviceManager) SetSetting(service, name string, value []byte) error {
	command, _, err := readDefinition(service)
	switch {
	case value == nil:
		return deleteService(service)
	case isMissing(err) && service == shimService:
		return createShimService(string(value))
	case err != nil:
		return err
	case name == dependenciesSetting:
		return configure(service, nil, multiString(string(value)))
	}
	if program, _, ok := readNSSM(service, command); ok {
		return writeNSSM(service, strings.TrimPrefix(string(value), nssmCommand(program, "")))
	}
	wide, err := win.UTF16PtrFromString(string(value))
	if err != nil {
		return err
	}
	return configure(service, wide, nil)
}

func readDefinition(name string) (command, dependencies string, err error) {
	err = withService(name, win.SERVICE_QUERY_CONFIG, func(service *mgr.Service) error {
		// Windows documents 8 KiB as the largest answer.
		buffer := make([]uint64, 8<<10)
		config := (*win.QUERY_SERVICE_CONFIG)(unsafe.Pointer(&buffer[0]))
		var needed uint32
		if err := win.QueryServiceConfig(service.Handle, config, uint32(8*len(buffer)), &needed); err != nil {
			return err
		}
		command = win.UTF16PtrToString(config.BinaryPathName)
		for next := config.Dependencies; next != nil && *next != 0; {
			dependency := win.UTF16PtrToString(next)
			dependencies += dependency + "\n"
			next = (*uint16)(unsafe.Add(unsafe.Pointer(next), 2*(len(utf16.Encode([]rune(dependency)))+1)))
		}
		return nil
	})
	return command, dependencies, err
}

// multiString turns lines into a list that ends with two NULs, also when empty.
func multiString(lines string) *uint16 {
	return &utf16.Encode([]rune(strings.ReplaceAll(lines, "\n", "\x00") + "\x00\x00"))[0]
}

func configure(name string, command, dependencies *uint16) error {
	return withService(name, win.SERVICE_CHANGE_CONFIG, func(service *mgr.Service) error {
		const same = win.SERVICE_NO_CHANGE
		return win.ChangeServiceConfig(service.Handle, same, same, same, command, nil, nil, dependencies, nil, nil, nil)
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
	if _, err := query("containerd"); err == nil {
		config.Dependencies = []string{"containerd"}
	}
	words := splitWords(command, windows)
	if len(words) == 0 {
		return errors.New("the service's command is empty")
	}
	service, err := manager.CreateService(shimService, words[0], config, words[1:]...)
	if err != nil {
		return fmt.Errorf("create the service: %w", err)
	}
	defer func() { _ = service.Close() }()
	// Windows repeats the last action for every further failure.
	restart := []mgr.RecoveryAction{{Type: mgr.ServiceRestart, Delay: time.Second}}
	const resetAfterSeconds = 60
	err = errors.Join(
		// CreateService has quoted the words its own way.
		configure(shimService, win.StringToUTF16Ptr(command), nil),
		service.SetRecoveryActions(restart, resetAfterSeconds),
		service.SetRecoveryActionsOnNonCrashFailures(true),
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
	_ = until(ctx, func() error {
		if _, err := query(name); !isMissing(err) {
			return errors.New("still there")
		}
		return nil
	})
	return nil
}

// NSSM, which kubeadm's scripts use, keeps the real command line in the registry.
func nssmKey(service string) string {
	return `SYSTEM\CurrentControlSet\Services\` + service + `\Parameters`
}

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
