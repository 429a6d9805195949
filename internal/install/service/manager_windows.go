package service

import (
	"context"
	"errors"
	"fmt"
	"slices"

	win "golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"
)

// ThisSystem is this machine's service manager.
func ThisSystem() System { return &serviceManager{} }

type serviceManager struct {
	probes
	// interrupted are services that had to stop for another's restart, in the
	// order to start them. They stay here, so that a rollback starts them too.
	interrupted []string
}

// withService opens a service with just the access that use needs, so that
// reading works without elevation.
func withService(name string, access uint32, use func(*mgr.Service) error) error {
	manager, err := win.OpenSCManager(nil, nil, win.SC_MANAGER_CONNECT)
	if err != nil {
		return fmt.Errorf("connect to the service manager: %w", err)
	}
	defer func() { _ = win.CloseServiceHandle(manager) }()
	wide, err := win.UTF16PtrFromString(name)
	if err != nil {
		return err
	}
	handle, err := win.OpenService(manager, wide, access)
	if err == nil {
		defer func() { _ = win.CloseServiceHandle(handle) }()
		err = use(&mgr.Service{Name: name, Handle: handle})
	}
	if err != nil {
		return fmt.Errorf("service %s: %w", name, err)
	}
	return nil
}

func isMissing(err error) bool { return errors.Is(err, win.ERROR_SERVICE_DOES_NOT_EXIST) }

func query(name string) (status svc.Status, err error) {
	err = withService(name, win.SERVICE_QUERY_STATUS, func(service *mgr.Service) error {
		status, err = service.Query()
		return err
	})
	return status, err
}

func (*serviceManager) Status(_ context.Context, name string) (Status, error) {
	now, err := query(name)
	if isMissing(err) {
		return Status{Stopped: true}, nil
	}
	clean := now.Win32ExitCode == 0 || now.Win32ExitCode == uint32(win.ERROR_SERVICE_NEVER_STARTED)
	status := Status{Exists: true, Stopped: now.State == svc.Stopped && clean}
	if now.State == svc.Running {
		status.PID = int(now.ProcessId)
	}
	return status, err
}

func (*serviceManager) Reload(context.Context) error { return nil }

// Restart also restarts the services that depend on this one, because Windows
// does not stop a service while they run.
func (m *serviceManager) Restart(ctx context.Context, name string) error {
	if err := m.stopWithDependents(ctx, name); err != nil {
		return err
	}
	if err := start(ctx, name); err != nil {
		return err
	}
	return m.resume(ctx)
}

func (m *serviceManager) StopShim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, DefaultTimeout)
	defer cancel()
	if err := stop(ctx, Shim); !isMissing(err) {
		return err
	}
	return nil
}

func (m *serviceManager) stopWithDependents(ctx context.Context, name string) error {
	var dependents []string
	err := withService(name, win.SERVICE_ENUMERATE_DEPENDENTS, func(service *mgr.Service) (err error) {
		dependents, err = service.ListDependentServices(svc.Active)
		return err
	})
	if err != nil {
		return err
	}
	// Windows lists them in the order in which to stop them.
	for _, dependent := range dependents {
		m.interrupted = slices.Insert(m.interrupted, 0, dependent)
		if err := stop(ctx, dependent); err != nil {
			return err
		}
	}
	return stop(ctx, name)
}

func (m *serviceManager) resume(ctx context.Context) error {
	for _, name := range m.interrupted {
		if err := start(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func stop(ctx context.Context, name string) error {
	if _, err := query(name); err != nil {
		return err
	}
	return Until(ctx, func() error {
		return withService(name, win.SERVICE_STOP|win.SERVICE_QUERY_STATUS, func(service *mgr.Service) error {
			status, err := service.Query()
			if err != nil || status.State == svc.Stopped {
				return err
			}
			if status.State != svc.StopPending {
				if _, err := service.Control(svc.Stop); err != nil {
					return err
				}
			}
			return errors.New("it has not stopped")
		})
	})
}

func start(ctx context.Context, name string) error {
	err := withService(name, win.SERVICE_START, func(service *mgr.Service) error { return service.Start() })
	if err != nil && !errors.Is(err, win.ERROR_SERVICE_ALREADY_RUNNING) {
		return err
	}
	var status svc.Status
	err = Until(ctx, func() (err error) {
		if status, err = query(name); err == nil && status.State == svc.StartPending {
			return fmt.Errorf("service %s has not started", name)
		}
		return err
	})
	if err == nil && status.State == svc.Stopped {
		return fmt.Errorf("service %s stopped at once", name)
	}
	return err
}
