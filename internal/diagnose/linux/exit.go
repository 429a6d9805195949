package linux

import (
	"context"
	"slices"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/internal/diagnose/loghint"
	"github.com/crishim/crishim/pkg/errors"
)

const oomKilled = "OOMKilled"

// Exit codes: a shell's own, and 128 plus a signal.
var (
	stoppedCodes   = []int32{128 + 2, 128 + 9, 128 + 15}
	crashCodes     = []int32{128 + 7, 128 + 11}
	cannotRunCodes = []int32{126, 127}
)

const (
	// containerd may report an exit just before it has written the last output.
	// These count from the exit, so a status that is asked for later never waits.
	logSettles  = 50 * time.Millisecond
	logIsSilent = 400 * time.Millisecond
	// lastWords is how long before its exit a complaint still counts. One that a
	// program outlived for longer is not why it ended.
	lastWords = 30 * time.Second
	// atOnce is the life of a process that never got as far as its own code.
	atOnce = 5 * time.Second
)

// WasStopped reports an exit code that comes from a request to stop, as at the
// end of every healthy container. There is nothing to diagnose in that.
func WasStopped(exitCode int32) bool { return slices.Contains(stoppedCodes, exitCode) }

func (d *Node) diagnoseExit(ctx context.Context, id string) (errors.Diagnosis, error) {
	status, err := d.Status(ctx, id)
	code := status.GetExitCode()
	if err != nil || code == 0 || WasStopped(code) || status.GetReason() == oomKilled ||
		status.GetLogPath() == "" || evidence.WroteTerminationMessage(status) {
		return errors.Diagnosis{}, err
	}
	finished := time.Unix(0, status.GetFinishedAt())
	log, err := settledLog(ctx, status.GetLogPath(), finished)
	if err != nil {
		return errors.Diagnosis{}, err
	}
	check := startCheck(status, log)
	complaints := loghint.Find(log.Lines, finished.Add(-lastWords), slices.Contains(cannotRunCodes, code))
	if check == nil && len(complaints) == 0 {
		return errors.Diagnosis{}, nil
	}
	c, err := d.load(ctx, status)
	if err != nil {
		return errors.Diagnosis{}, err
	}
	if check != nil {
		if diagnosis := check(c); diagnosis.Known() {
			return diagnosis, c.err
		}
	}
	return d.checkComplaints(ctx, c, complaints)
}

func (d *Node) DiagnoseRunning(ctx context.Context, status *cri.ContainerStatus) (errors.Diagnosis, error) {
	if status.GetLogPath() == "" {
		return errors.Diagnosis{}, nil
	}
	log, err := evidence.ReadLog(status.GetLogPath())
	complaints := loghint.Find(log.Lines, time.Time{}, true)
	if err != nil || len(complaints) == 0 {
		return errors.Diagnosis{}, err
	}
	c, err := d.load(ctx, status)
	if err != nil {
		return errors.Diagnosis{}, err
	}
	return d.checkComplaints(ctx, c, complaints)
}

func settledLog(ctx context.Context, path string, finished time.Time) (evidence.Log, error) {
	// A clock that was set back must not make these waits longer.
	if now := time.Now(); finished.After(now) {
		finished = now
	}
	for age := logSettles; ; age += logSettles {
		select {
		case <-time.After(time.Until(finished.Add(age))):
		case <-ctx.Done():
			return evidence.Log{}, ctx.Err()
		}
		log, err := evidence.ReadLog(path)
		if err != nil || len(log.Lines) > 0 || time.Since(finished) >= logIsSilent {
			return log, err
		}
	}
}

// runtimeLine matches what runc and crun print in the container's name when execve fails.
var runtimeLine = lazy(`^exec \S.*: |^standard_init_linux\.go:\d+: exec user process caused|exec container process `)

// startCheck picks the check for a container whose program may never have run.
// The runtime's line is then all that its log holds.
func startCheck(status *cri.ContainerStatus, log evidence.Log) func(*container) errors.Diagnosis {
	command := func(s symptom) func(*container) errors.Diagnosis {
		return func(c *container) errors.Diagnosis { return c.checkCommand(s) }
	}
	if len(log.Lines) == 0 {
		if slices.Contains(crashCodes, status.GetExitCode()) && time.Duration(status.GetFinishedAt()-status.GetStartedAt()) < atOnce {
			return command(crash)
		}
		return nil
	}
	const mostLines = 3
	if !log.Whole || len(log.Lines) > mostLines {
		return nil
	}
	line := log.Lines[0].Text
	switch {
	case strings.Contains(line, "env: ") && slices.Contains(cannotRunCodes, status.GetExitCode()):
		return (*container).checkEnvShebang
	case !runtimeLine().MatchString(line):
		return nil
	case strings.Contains(strings.ToLower(line), "input/output error"):
		// A read past the end of a cut file.
		return command(crash)
	}
	switch errors.Explain(line).Reason {
	case errors.InterpreterNotFound:
		return command(missing)
	case errors.CommandNotExecutable:
		return command(denied)
	case errors.WrongArchitecture:
		return command(badFormat)
	case errors.InvalidEnvironment:
		return (*container).checkEnvironment
	case errors.CommandBusy:
		return (*container).checkBusy
	default:
		return nil
	}
}

// commandFile is the file that the container's command stands for.
func (c *container) commandFile() (name string, file evidence.File, ok bool) {
	if len(c.spec.Process.Args) == 0 {
		return "", file, false
	}
	for _, name := range c.candidates(c.spec.Process.Args[0]) {
		if trail := c.find(name); trail.Outcome == evidence.Found && trail.Last.Mode.IsRegular() && trail.Last.Mode&0o111 != 0 {
			return name, trail.Last, true
		}
	}
	return "", file, false
}

// checkBusy cannot see the writer any more, but only a file in a volume can have had one.
func (c *container) checkBusy() errors.Diagnosis {
	_, file, ok := c.commandFile()
	if !ok || file.Mount == nil {
		return errors.Diagnosis{}
	}
	diagnosis := finding.Of(errors.CommandBusy, "The log says that the command was open for writing. It is "+c.located(file)+", which others can write.", "")
	diagnosis.Advisory = true
	return diagnosis
}

var plainName = lazy(`^[\w.+][\w.+-]{0,63}$`)

// checkEnvShebang covers #!/usr/bin/env NAME, where env and not the kernel meets the fault.
func (c *container) checkEnvShebang() errors.Diagnosis {
	script, file, ok := c.commandFile()
	if !ok {
		return errors.Diagnosis{}
	}
	program, err := file.Program()
	switch {
	case c.failed(err) || program.Format != evidence.Script || !strings.HasSuffix(program.Interpreter, "/env"):
		return errors.Diagnosis{}
	case strings.HasSuffix(program.Argument, "\r"):
		return crlf(short(script))
	case !plainName().MatchString(program.Argument):
		return errors.Diagnosis{}
	}
	absent := attempt{c, c.user(), []symptom{missing}}.command(program.Argument)
	if absent.Reason != errors.CommandNotFound {
		return absent
	}
	return finding.Of(errors.InterpreterNotFound, short(script)+" asks env for its interpreter. "+absent.Cause,
		"Install that interpreter in the image, or change the #! line.")
}
