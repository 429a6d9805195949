package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/windows/svc"

	"github.com/crishim/crishim/internal/daemon/config"
	"github.com/crishim/crishim/internal/install"
	"github.com/crishim/crishim/internal/store"
)

// allowService lets serve answer to the service manager. It takes a flag,
// because guessing from the parent process fails under wrappers and in
// HostProcess containers.
func allowService(command *cobra.Command, source *config.Source) {
	asService := command.Flags().Bool(install.ServiceFlag, false, "run under the Windows service manager, as crishim install sets up")
	inConsole := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*asService {
			return inConsole(command, args)
		}
		if err := svc.Run("crishim", windowsService{source}); err != nil {
			return fmt.Errorf("--%s works only when the service manager starts crishim: %w", install.ServiceFlag, err)
		}
		return nil
	}
}

type windowsService struct{ source *config.Source }

// Execute reports a failure to start as the service's exit code.
func (s windowsService) Execute(_ []string, requests <-chan svc.ChangeRequest, status chan<- svc.Status) (ownCode bool, code uint32) {
	const waitHintMilliseconds = 60_000
	status <- svc.Status{State: svc.StartPending, WaitHint: waitHintMilliseconds}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ready, ended, reload := make(chan struct{}), make(chan error, 1), make(chan os.Signal, 1)
	go func() { ended <- serve(ctx, s.source, io.Discard, reload, func() { close(ready) }) }()
	for listening := (<-chan struct{})(ready); ; {
		select {
		case <-listening:
			listening = nil
			status <- svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown | svc.AcceptParamChange}
		case request := <-requests:
			switch request.Cmd {
			case svc.Interrogate:
				status <- request.CurrentStatus
			case svc.Stop, svc.Shutdown:
				status <- svc.Status{State: svc.StopPending, WaitHint: waitHintMilliseconds}
				stop()
			case svc.ParamChange:
				select {
				case reload <- syscall.SIGHUP:
				default:
				}
			default:
			}
		case err := <-ended:
			if ctx.Err() != nil || err == nil {
				return false, 0
			}
			exit, _ := exitCodeOf(err, true)
			if exit == exitUsage {
				logBadSettings(err)
			}
			if listening == nil {
				// Windows restarts a service that dies, and not one that reports that it stopped.
				os.Exit(exit) //nolint:gocritic // serve has returned, so nothing is left to stop.
			}
			return true, uint32(exit)
		}
	}
}

// logBadSettings uses the default log, since the settings that name another could not be read.
func logBadSettings(cause error) {
	file, err := os.OpenFile(filepath.Join(store.DefaultDir("windows"), "crishim.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		slog.New(slog.NewJSONHandler(file, nil)).Error("cannot serve", "error", cause)
		_ = file.Close()
	}
}
