//go:build linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/crishim/crishim/internal/daemon"
	"github.com/crishim/crishim/internal/daemon/config"
	"github.com/crishim/crishim/internal/diagnose"
	"github.com/crishim/crishim/internal/shim"
	"github.com/crishim/crishim/internal/sysctl"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/translate"
)

// The test binary runs again as the shim: the real daemon, with a clock and
// rules that obey two files.
const (
	shimVariable = "CRISHIM_CHAOS_SHIM"
	clockFile    = "/run/chaos/clock"
	trapFile     = "/run/chaos/trap"
	diskDir      = "/run/chaos/disk"
	stateDir     = diskDir + "/state"
	metricsAt    = "127.0.0.1:9464"
)

// trap is where the shim is to come to harm next.
type trap string

const (
	noTrap       trap = ""
	inSandbox    trap = "in RunPodSandbox"
	beforeSysctl trap = "before its own sysctls"
	inWrite      trap = "in a state write"
	inDiagnosis  trap = "in a diagnosis"
	panicInRules trap = "panic"
)

func (t trap) set() bool {
	armed, _ := os.ReadFile(trapFile)
	return trap(armed) == t
}

// spring kills the shim within a time, if the trap is set.
func (t trap) spring(within time.Duration) {
	if panicInRules.set() && t != inWrite {
		panic("chaos")
	}
	if !t.set() {
		return
	}
	die := func() {
		fmt.Fprintln(os.Stderr, "killed", t)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	if within == 0 {
		die()
	}
	time.AfterFunc(rand.N(within), die)
}

func runShim() error {
	source := config.AddFlags(pflag.CommandLine, "linux")
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go springOnDraft()
	return daemon.Run(ctx, daemon.Options{OS: translate.Linux, Load: source.Load, Stderr: os.Stderr, Adjust: inject})
}

func inject(options *shim.Options) {
	options.Now = func() time.Time {
		text, _ := os.ReadFile(clockFile)
		offset, _ := time.ParseDuration(string(text))
		return time.Now().Add(offset)
	}
	rules := options.Rules
	options.Rules.JudgeSysctls = func(ctx context.Context, pod sysctl.Pod) (sysctl.Result, error) {
		inSandbox.spring(200 * time.Millisecond)
		return rules.JudgeSysctls(ctx, pod)
	}
	options.Rules.ApplySysctls = func(netns string, settings []sysctl.Setting) error {
		beforeSysctl.spring(0)
		return rules.ApplySysctls(netns, settings)
	}
	options.Rules.Diagnose = func(ctx context.Context, failure diagnose.Failure) (crierrors.Diagnosis, error) {
		inDiagnosis.spring(3 * time.Millisecond)
		return rules.Diagnose(ctx, failure)
	}
}

// springOnDraft waits for the first step of writing a record.
func springOnDraft() {
	watcher, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		panic(err)
	}
	for _, folder := range []string{"sandboxes", "containers", "verdicts"} {
		_ = os.MkdirAll(filepath.Join(stateDir, folder), 0o700)
		_, _ = unix.InotifyAddWatch(watcher, filepath.Join(stateDir, folder), unix.IN_CREATE)
	}
	for events := make([]byte, 4096); ; {
		if _, err := unix.Read(watcher, events); err == nil {
			inWrite.spring(0)
		}
	}
}
