package check

import (
	"fmt"
	"strings"

	"github.com/crishim/crishim/internal/cli/manifest"
	"github.com/crishim/crishim/pkg/errors"
)

func (w *workload) checkCommands() {
	for _, container := range w.Containers {
		w.checkCommand(container.Field("command"), SeverityError)
		for _, handler := range []string{"startupProbe", "livenessProbe", "readinessProbe", "lifecycle.postStart"} {
			w.checkCommand(container.Get(handler+".exec.command"), SeverityError)
		}
		// The container stops all the same.
		w.checkCommand(container.Get("lifecycle.preStop.exec.command"), SeverityWarning)
	}
}

// checkCommand finds a whole command line where the program's name belongs. No
// shell splits it, and the message holds none of its arguments.
func (w *workload) checkCommand(command manifest.Value, severity Severity) {
	words := command.Items()
	if len(words) == 0 {
		return
	}
	program, arguments, found := strings.Cut(strings.Join(strings.Fields(words[0].Text()), " "), " ")
	if !found || (words[0].Lenient() && strings.Contains(program, "{")) {
		return
	}
	program, _, assigns := strings.Cut(program, "=")
	if assigns {
		program += "="
	}
	cause := fmt.Sprintf(`The command "%s ..." is a whole command line given as one word, and no program has that name.`, manifest.Clip(program))
	// A file's name may hold a space, as in /opt/My App/run, but hardly a flag, a
	// second path or a shell's signs.
	mayBePath := strings.Contains(words[0].Text(), "/") && !strings.Contains(" "+arguments, " -") &&
		!strings.Contains(" "+arguments, " /") && !strings.Contains(" "+arguments, " ./") && !strings.ContainsAny(arguments, ";&|<>")
	switch {
	case words[0].Lenient():
		severity, cause = SeverityWarning, cause+" It works only if this kind's controller hands it to a shell."
	case mayBePath:
		severity, cause = SeverityWarning, fmt.Sprintf(`The command "%s ..." holds a space. It works only if that is part of the file's name.`, manifest.Clip(program))
	}
	w.add(words[0], severity, errors.CommandNotFound, cause, `Make each argument an item of its own, or use ["sh", "-c", "..."].`)
}
