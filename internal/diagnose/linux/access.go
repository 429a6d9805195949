package linux

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/internal/diagnose/loghint"
	"github.com/crishim/crishim/pkg/errors"
)

// checkComplaints reports the newest complaint that the spec and the files bear out.
func (d *Node) checkComplaints(ctx context.Context, c *container, complaints []loghint.Hint) (errors.Diagnosis, error) {
	for _, complaint := range complaints {
		diagnosis := c.checkPrivilege(complaint)
		if !diagnosis.Known() {
			diagnosis = d.checkLowPort(ctx, c, complaint)
		}
		if !diagnosis.Known() && complaint.Path != "" {
			diagnosis = c.checkPath(complaint)
		}
		if diagnosis.Known() {
			return diagnosis, c.err
		}
	}
	return errors.Diagnosis{}, c.err
}

var (
	writing = lazy(`(?i)writ|creat|mkdir|touch|append|\blog|lock|\bpid|save|renam|remov|delet|unlink`)
	// changingDirectory is about an entry, which takes leave to write the directory that holds it.
	changingDirectory = lazy(`(?i)renam|remov|delet|unlink`)
	reading           = lazy(`(?i)\bread|\bload|\bcat:`)
	notAFile          = lazy(`(?i)\b(?:connect|dial|exec)\b`)
)

// checkPath names only files that exist: the rest of the path is the log's own text.
func (c *container) checkPath(complaint loghint.Hint) errors.Diagnosis {
	trail := c.find(complaint.Path)
	if trail.Outcome != evidence.Found && trail.Outcome != evidence.Missing {
		return errors.Diagnosis{}
	}
	words := strings.ReplaceAll(complaint.Line, complaint.Path, "")
	switch complaint.Kind {
	case loghint.ReadOnly:
		return c.checkReadOnly(trail)
	case loghint.NotFound:
		return c.checkChild(trail, missing)
	case loghint.NotRunnable:
		return c.checkChild(trail, badFormat)
	case loghint.NotPermitted:
		return c.checkChild(trail, denied)
	case loghint.AccessDenied:
		if c.status.GetExitCode() == cannotRunCodes[0] && !writing().MatchString(words) {
			if diagnosis := c.checkChild(trail, denied); diagnosis.Known() {
				return diagnosis
			}
		}
		return c.checkAccess(trail, words, !reading().MatchString(words))
	case loghint.Unexplained:
		writes := writing().MatchString(words)
		if diagnosis := c.checkReadOnly(trail); writes && diagnosis.Known() {
			return diagnosis
		}
		return c.checkAccess(trail, words, writes)
	default:
		return errors.Diagnosis{}
	}
}

// checkChild looks at a program that the container's own command failed to run.
func (c *container) checkChild(trail evidence.Trail, s symptom) errors.Diagnosis {
	a := attempt{c, c.user(), []symptom{s}}
	if _, shut := a.who.closedDirectory(trail); shut || trail.Outcome != evidence.Found || !trail.Last.Mode.IsRegular() {
		return errors.Diagnosis{}
	}
	// "Operation not permitted" about a file that is no program has another cause.
	if s == denied && c.status.GetExitCode() != cannotRunCodes[0] && trail.Last.Capabilities == 0 {
		return errors.Diagnosis{}
	}
	diagnosis := a.command(trail.Last.Path)
	diagnosis.Advisory = diagnosis.Known()
	return diagnosis
}

func (c *container) checkReadOnly(trail evidence.Trail) errors.Diagnosis {
	target := trail.Last
	if !target.ReadOnly {
		return errors.Diagnosis{}
	}
	if target.Mount != nil {
		fix := "Remove readOnly from its volumeMount, or have the program write elsewhere."
		if c.volume(target.Mount).projected {
			fix = "Such a volume is always read-only: copy its files to an emptyDir, or have the program write elsewhere."
		}
		return finding.Of(errors.ReadOnlyFilesystem, fmt.Sprintf("The log complains of a failed write, and %s is read-only.", c.mounted(target.Mount)), fix)
	}
	return finding.Of(errors.ReadOnlyFilesystem,
		fmt.Sprintf("The log complains of a failed write in %s, which is read-only because of readOnlyRootFilesystem: true.", short(directoryOf(target))),
		capitalized(mountHere(target))+", or turn readOnlyRootFilesystem off.")
}

func directoryOf(file evidence.File) string {
	if file.Mode.IsDir() {
		return file.Path
	}
	return path.Dir(file.Path)
}

// systemDirectories would break the image if a volume hid them.
var systemDirectories = []string{"/", "/bin", "/etc", "/lib", "/sbin", "/usr", "/usr/bin", "/usr/lib", "/usr/local", "/var", "/var/lib"}

func mountHere(file evidence.File) string {
	if dir := directoryOf(file); !slices.Contains(systemDirectories, dir) {
		return "mount a volume such as an emptyDir at " + short(dir)
	}
	return "mount a volume such as an emptyDir at the path that the log names"
}

func (c *container) checkAccess(trail evidence.Trail, words string, mayBeWrite bool) errors.Diagnosis {
	who, file := c.user(), trail.Last
	exists := trail.Outcome == evidence.Found
	if closed, shut := who.closedDirectory(trail); shut {
		return c.shutOut(trail, closed, "enter")
	}
	switch {
	case exists && changingDirectory().MatchString(words) && len(trail.Searched) > 0:
		if parent := trail.Searched[len(trail.Searched)-1]; who.refused(parent, mayWrite) {
			return c.shutOut(trail, parent, "write to")
		}
	case exists && file.Mode.IsDir() && who.refused(file, mayExecute):
		return c.shutOut(trail, file, "enter")
	case exists && !writing().MatchString(words) && who.refused(file, mayRead):
		return c.shutOut(trail, file, "read")
	case exists && file.Mode&fs.ModeSocket != 0 && who.refused(file, mayWrite):
		return c.shutOut(trail, file, "connect to")
	case exists && !writing().MatchString(words) && (file.Mode.IsRegular() && file.Mode&0o111 != 0 || notAFile().MatchString(words)):
		// A program's name at the start of its own message.
	case !exists && !writing().MatchString(words) && (len(trail.Rest) > 1 || file.Path == "/"):
		// As likely the path of a URL.
	case mayBeWrite && who.refused(file, mayWrite):
		return c.shutOut(trail, file, "write to")
	}
	return errors.Diagnosis{}
}

func (c *container) shutOut(trail evidence.Trail, file evidence.File, verb string) errors.Diagnosis {
	who := c.user()
	fix := capitalized(who.wayIn(file))
	if verb == "write to" && file.Mount == nil {
		fix += ", or " + mountHere(file)
	}
	lacking := ""
	if who.UID == 0 {
		lacking = " without the capability DAC_OVERRIDE"
		fix += ", or add DAC_OVERRIDE to securityContext.capabilities.add"
	}
	where := short(file.Path)
	if file.Mount != nil {
		where = c.located(file)
	}
	fact := fmt.Sprintf("ran as %s%s and may not %s %s, which %s.", who, lacking, verb, where, ownership(file))
	// The kernel starts a script with the runtime's capabilities; its interpreter has to open it without.
	if name, command, ok := c.commandFile(); ok && verb != "write to" && trail.Outcome == evidence.Found && command.Path == trail.Last.Path {
		if program, err := command.Program(); !c.failed(err) && program.Format == evidence.Script {
			return finding.Of(errors.CommandNotExecutable, fmt.Sprintf("The script %s cannot be read: the container %s", short(name), fact), fix+".")
		}
	}
	return finding.Of(errors.PermissionDenied, "The log complains of a file. The container "+fact, fix+".")
}
