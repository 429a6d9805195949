package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/crishim/crishim/internal/daemon/admin"
)

// activatedListener is the socket that systemd holds across restarts of the
// shim, or nil where there is none.
func activatedListener() (net.Listener, error) {
	listeners, err := activation.Listeners()
	if err != nil || len(listeners) == 0 {
		return nil, err
	}
	if _, local := listeners[0].(*net.UnixListener); !local || len(listeners) > 1 {
		return nil, errors.New("systemd must pass exactly one Unix stream socket")
	}
	return listeners[0], nil
}

func (d *daemon) notify(state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		d.log.Warn("cannot notify systemd", "error", err)
	}
}

// feedWatchdog tells systemd that all is well only when a call through the
// shim's own socket is answered. containerd's health has no part in that.
func (d *daemon) feedWatchdog(ctx context.Context) {
	limit, err := systemd.SdWatchdogEnabled(false)
	if err != nil || limit == 0 {
		return
	}
	interval := limit / 4
	for {
		pingCtx, cancel := context.WithTimeout(ctx, interval)
		err := admin.Ping(pingCtx, d.startup.Listen)
		cancel()
		if err == nil {
			d.notify(systemd.SdNotifyWatchdog)
		} else if ctx.Err() == nil {
			d.log.Warn("the shim does not answer on its own socket", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

// accompanyDrain keeps systemd from killing a shim that is still draining, and
// ends the drain if it would hold up the machine's shutdown.
func (d *daemon) accompanyDrain(ctx context.Context, end func()) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	const extension, interval = 30 * time.Second, time.Second
	for {
		d.notify(fmt.Sprint("EXTEND_TIMEOUT_USEC=", extension.Microseconds()))
		asking, cancel := context.WithTimeout(ctx, extension/2)
		// It exits non-zero in every state but one, and prints the state all the same.
		state, _ := exec.CommandContext(asking, "systemctl", "is-system-running").Output()
		cancel()
		if string(bytes.TrimSpace(state)) == "stopping" {
			d.log.Info("the machine is shutting down, so the drain ends here")
			end()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}
