//go:build unix

package service

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// ThisSystem is this machine's service manager.
func ThisSystem() System { return systemd{} }

type systemd struct{ probes }

func systemctl(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "systemctl", append([]string{"--no-ask-password"}, args...)...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("systemctl %s: %w %s", strings.Join(args, " "), cmp.Or(ctx.Err(), err), bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

func (systemd) Status(ctx context.Context, service string) (Status, error) {
	return unitStatus(ctx, service+".service")
}

func unitStatus(ctx context.Context, unit string) (Status, error) {
	out, err := systemctl(ctx, "show", "--property=LoadState,ActiveState,MainPID", unit)
	if err != nil {
		return Status{}, err
	}
	properties := map[string]string{}
	for line := range strings.Lines(out) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[name] = value
	}
	status := Status{Exists: properties["LoadState"] != "not-found", Stopped: properties["ActiveState"] == "inactive"}
	if properties["ActiveState"] == "active" {
		status.PID, _ = strconv.Atoi(properties["MainPID"])
	}
	return status, nil
}

func (systemd) Reload(ctx context.Context) error {
	_, err := systemctl(ctx, "daemon-reload")
	return err
}

// Restart leaves the shim's socket open, so the kubelet's calls wait.
func (systemd) Restart(ctx context.Context, service string) error {
	// A unit that has hit its start limit refuses to start until it is reset.
	_, _ = systemctl(ctx, "reset-failed", service+".service")
	_, err := systemctl(ctx, "restart", service+".service")
	return err
}

// StopShim closes the socket first, which would otherwise start the service again.
func (systemd) StopShim(ctx context.Context) error {
	for _, unit := range []string{"crishim.socket", "crishim.service"} {
		status, err := unitStatus(ctx, unit)
		if err == nil && !status.Stopped {
			_, err = systemctl(ctx, "stop", unit)
		}
		if err != nil {
			return err
		}
		_, _ = systemctl(ctx, "reset-failed", unit)
	}
	return nil
}
