package linux

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/pkg/errors"
)

// checkCommand finds a fault of the container's command that shows as one of symptoms.
func (c *container) checkCommand(symptoms ...symptom) errors.Diagnosis {
	args := c.spec.Process.Args
	if len(args) == 0 || args[0] == "" {
		return finding.Of(errors.NoCommand, "The first word of the container's command is empty.", "Put the program to run first in command.")
	}
	// Runtimes differ in whether they look with the capabilities or without.
	for _, who := range []user{c.starter(), c.user()} {
		if diagnosis := (attempt{c, who, symptoms}).command(args[0]); diagnosis.Known() {
			return diagnosis
		}
	}
	return errors.Diagnosis{}
}

// searchPath is PATH as the runtime takes it: the last definition wins.
func (c *container) searchPath() string {
	for _, variable := range slices.Backward(c.spec.Process.Env) {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			return value
		}
	}
	return ""
}

const maxPathEntries = 64

// candidates are the paths at which a command is sought, in order. There are
// none for a PATH too long to go through.
func (c *container) candidates(command string) []string {
	if strings.Contains(command, "/") {
		return []string{command}
	}
	dirs := strings.Split(c.searchPath(), ":")
	if len(dirs) > maxPathEntries {
		return nil
	}
	for i, dir := range dirs {
		dirs[i] = path.Join(dir, command)
	}
	return dirs
}

func (a attempt) command(command string) errors.Diagnosis {
	candidates := a.candidates(command)
	var unusable errors.Diagnosis
	for _, name := range candidates {
		trail := a.find(name)
		if trail.Outcome == evidence.Unknowable {
			return errors.Diagnosis{}
		}
		if trail.Outcome != evidence.Found {
			continue
		}
		refusal := a.refusal(subject{name: short(name)}, trail)
		if !refusal.Known() {
			return a.load(subject{name: short(name)}, trail.Last, 0)
		}
		if !unusable.Known() {
			unusable = refusal
		}
	}
	if unusable.Known() {
		return a.showing(denied, unusable)
	}
	if len(candidates) == 0 {
		return errors.Diagnosis{}
	}
	return a.showing(missing, a.absence(command, candidates))
}

// holdsArguments reports whether a command's first word is more than a program's name.
func holdsArguments(command string) bool {
	return strings.HasPrefix(command, "-") || strings.ContainsAny(command, " \t\n=")
}

// absence says why a command is at none of its candidates.
func (c *container) absence(command string, candidates []string) errors.Diagnosis {
	notFound := func(cause, fix string) errors.Diagnosis { return finding.Of(errors.CommandNotFound, cause, fix) }
	for _, name := range candidates {
		trail := c.find(name)
		if cause, fix := c.hiddenByVolume(name, trail); cause != "" {
			return notFound("The command "+cause+".", fix)
		}
		if trail.Outcome == evidence.LinkLoop {
			return notFound(fmt.Sprintf("The command %s is a loop of symbolic links.", short(name)), "Correct the links in the image.")
		}
		if c.isDangling(name, trail) {
			return notFound(fmt.Sprintf("The command %s is a link to %s, which does not exist.", short(name), short(trail.Path())),
				"Add the link's target to the image, or correct the link.")
		}
	}
	shown := command
	if holdsArguments(command) {
		shown = unexpanded(command, c.spec.Process.Env)
	}
	switch {
	case strings.HasPrefix(command, "-"):
		flag := shown[:strings.IndexAny(shown+"=", "= \t\n")]
		return notFound(fmt.Sprintf("The command is %s, which is a flag, not a program. command replaces the image's ENTRYPOINT, and so do args if it has none.", quote(flag)),
			"Put the program first in command, and its flags in args.")
	case len(strings.Fields(command)) > 1:
		return notFound(fmt.Sprintf("The command %s is a whole command line given as one word, and no program has that name.", quote(shown)),
			`Put the program in command and each argument in args, or use command: ["sh", "-c", "..."].`)
	}
	cause := fmt.Sprintf("The command %s does not exist in the container.", quote(shown))
	if !strings.Contains(command, "/") {
		cause = fmt.Sprintf("The command %s is in no directory of the container's PATH (%s).", quote(shown), short(c.searchPath()))
	} else if !path.IsAbs(command) {
		cause = fmt.Sprintf("The command %s does not exist in the working directory, %s.", quote(shown), short(c.spec.Process.Cwd))
	}
	if near := c.nearMatch(command, candidates); near != "" {
		cause += " The nearest match is " + short(near) + "."
	}
	return notFound(cause, "")
}

// isDangling reports whether name itself is a link to nothing.
func (c *container) isDangling(name string, trail evidence.Trail) bool {
	dir, base := path.Split(strings.TrimSuffix(c.absolute(name), "/"))
	self := path.Join(c.find(dir).Path(), base)
	return trail.Outcome != evidence.Found && slices.ContainsFunc(trail.Links, func(link evidence.File) bool { return link.Path == self })
}

// hiddenByVolume explains a missing file that the image does have.
func (c *container) hiddenByVolume(name string, trail evidence.Trail) (cause, fix string) {
	mount := trail.Last.Mount
	if mount == nil || c.findIn(c.root.Image(), name).Outcome != evidence.Found {
		return "", ""
	}
	return fmt.Sprintf("%s is in the image, but %s hides it", short(name), c.mounted(mount)),
		"Mount the volume elsewhere, or mount single files of it with subPath."
}

// usualPlaces are where a program that is not on PATH tends to be.
var usualPlaces = []string{"/", "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/app", "/busybox"}

const maxListedNames = 4096

// nearMatch is an executable of the same name elsewhere, or of a similar name
// in the same place. It lists no volume: their names are not the image's to tell.
func (c *container) nearMatch(command string, candidates []string) string {
	isProgram := func(name string) bool {
		trail := c.find(name)
		return trail.Outcome == evidence.Found && trail.Last.Mode.IsRegular() && trail.Last.Mode&0o111 != 0
	}
	base := path.Base(command)
	for _, dir := range append([]string{c.spec.Process.Cwd}, usualPlaces...) {
		if name := path.Join(dir, base); isProgram(name) {
			return name
		}
	}
	if shell := "/bin/sh"; base == "bash" && isProgram(shell) {
		return shell
	}
	// One slip in a short name, two in a long one; a name of two letters is near too many.
	best, within := "", min(len(base)/3, 2)
	for _, candidate := range candidates {
		dir := c.find(path.Dir(candidate))
		if dir.Outcome != evidence.Found || dir.Last.Mount != nil || len(base) > 255 {
			continue
		}
		names, err := dir.Last.Names(maxListedNames)
		c.failed(err)
		for _, name := range names {
			full := path.Join(path.Dir(candidate), name)
			if distance := slips(base, name); distance <= within && isProgram(full) {
				best, within = full, distance-1
			}
		}
	}
	return best
}

// slips is the edit distance, with letter case free and the same letters in another order as one.
func slips(a, b string) int {
	a, b = strings.ToLower(a), strings.ToLower(b)
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return distance
}
