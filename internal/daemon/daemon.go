// Package daemon puts the shim's parts together and runs them.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/crishim/crishim/internal/containerd"
	"github.com/crishim/crishim/internal/cpus"
	"github.com/crishim/crishim/internal/daemon/admin"
	"github.com/crishim/crishim/internal/daemon/config"
	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/internal/shim"
	"github.com/crishim/crishim/internal/sys/endpoint"
	"github.com/crishim/crishim/internal/sys/version"
	"github.com/crishim/crishim/pkg/proxy"
	"github.com/crishim/crishim/pkg/translate"
)

// Options is what Run needs from its caller.
type Options struct {
	OS translate.OS
	// Load reads the configuration: at the start, and at each signal on Reload.
	Load   func() (config.Config, error)
	Reload <-chan os.Signal
	// Stderr takes the log.
	Stderr io.Writer
	// Ready, if set, is called once calls are being served.
	Ready func()
	// Adjust, if set, may replace the shim's clock and rules, to inject faults.
	Adjust func(*shim.Options)
}

type daemon struct {
	startup   config.Startup
	policy    atomic.Pointer[config.Policy]
	startedAt time.Time
	level     slog.LevelVar
	log       *slog.Logger
	metrics   *telemetry.Metrics
	journal   *telemetry.Journal
	upstream  *containerd.Client
	shim      *shim.Shim
	listener  *endpoint.PeerListener
}

var errLoop = errors.New("the runtime endpoint is crishim's own socket; point --runtime-endpoint at containerd")

// Run serves until ctx ends, and then lets the calls in flight finish.
func Run(ctx context.Context, options Options) error {
	settings, err := options.Load()
	if err != nil {
		return err
	}
	defer cpus.UseOne()()
	d := &daemon{startup: settings.Startup, startedAt: time.Now(), metrics: telemetry.NewMetrics()}
	d.adopt(settings.Policy)
	if d.startup.StateDir, err = filepath.Abs(d.startup.StateDir); err != nil {
		return fmt.Errorf("find the state directory: %w", err)
	}
	if options.OS == translate.Windows && d.startup.LogFile == "" {
		// A Windows service has no standard error.
		d.startup.LogFile = filepath.Join(d.startup.StateDir, "crishim.log")
	}
	closeLog := d.openLog(options.Stderr)
	defer closeLog()
	if err = d.run(ctx, options, settings.Startup); err != nil && d.startup.LogFile != "" {
		d.log.Error("cannot serve", "error", err)
	}
	return err
}

func (d *daemon) run(ctx context.Context, options Options, configured config.Startup) error {
	release, err := d.claimNode(ctx)
	if err != nil {
		return err
	}
	defer release()

	conn, err := proxy.Dial(d.dialRuntime)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	d.upstream, d.journal = containerd.New(conn), telemetry.NewJournal(d.log, d.metrics)
	shimOptions := shim.Options{
		OS: options.OS, Upstream: d.upstream, StateDir: d.startup.StateDir, Policy: d.policy.Load,
		Rules: shim.NodeRules(d.upstream, options.OS), Journal: d.journal, Log: d.log, Now: time.Now,
	}
	if options.Adjust != nil {
		options.Adjust(&shimOptions)
	}
	d.shim = shim.New(shimOptions)
	server := proxy.New(conn, d.hooks())

	var background sync.WaitGroup
	defer background.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	background.Go(func() { served <- server.Serve(d.listener) })
	background.Go(func() { d.shim.Run(running) })
	background.Go(func() { d.serveMetrics(running) })
	background.Go(func() { d.feedWatchdog(running) })
	d.log.Info("serving", "version", version.String(), "listen", d.startup.Listen.String(),
		"runtimeEndpoint", d.startup.Runtime.String(), "mode", d.policy.Load().Mode)
	d.notify(systemd.SdNotifyReady)
	if options.Ready != nil {
		options.Ready()
	}

	for err == nil && ctx.Err() == nil {
		select {
		case <-options.Reload:
			d.reload(options.Load, configured)
		case err = <-served:
		case <-ctx.Done():
		}
	}
	d.log.Info("draining")
	d.notify(systemd.SdNotifyStopping)
	d.shim.Drain()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.startup.DrainTimeout)
	defer cancel()
	server.Shutdown(drain)
	return err
}

// dialRuntime checks for a loop each time, since a link can be made at any time.
func (d *daemon) dialRuntime(ctx context.Context) (net.Conn, error) {
	if d.startup.Runtime.Same(d.startup.Listen) {
		return nil, errLoop
	}
	return d.startup.Runtime.Dial(ctx)
}

func (d *daemon) hooks() proxy.Hooks {
	hooks := d.shim.Hooks()
	maps.Copy(hooks.Unary, admin.Hooks(d.status, func() { d.shim.StandIns() }))
	if d.startup.MetricsAddress != "" {
		hooks.Done = d.countCalls()
	}
	return hooks
}

func (d *daemon) adopt(policy config.Policy) {
	d.policy.Store(&policy)
	d.level.Set(policy.LogLevel)
}

func (d *daemon) reload(load func() (config.Config, error), running config.Startup) {
	settings, err := load()
	d.metrics.Reload(err)
	if err != nil {
		d.log.Error("keeping the old settings", "error", err)
		return
	}
	d.adopt(settings.Policy)
	if settings.Startup != running {
		d.log.Warn("endpoints, directories, the metrics address and the drain timeout change only at a restart")
	}
	d.log.Info("reloaded", "mode", settings.Mode)
}
