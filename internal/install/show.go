package install

import (
	"fmt"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	crierrors "github.com/crishim/crishim/pkg/errors"
)

func (c *change) verb() string {
	switch {
	case !c.before.exists:
		return "Created"
	case !c.after.exists:
		return "Removed"
	default:
		return "Changed"
	}
}

func printablePath(path string) string { return crierrors.Printable(path) }

func (n Node) showPlan(p *plan) {
	for _, c := range p.changes {
		from, to := c.path, c.path
		if !c.before.exists {
			from = "/dev/null"
		}
		if !c.after.exists {
			to = "/dev/null"
		}
		for line := range strings.Lines(udiff.Unified(from, to, c.before.shown(), c.after.shown())) {
			columns := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
			for i, column := range columns {
				columns[i] = crierrors.Printable(column)
			}
			n.say("%s", strings.Join(columns, "\t"))
		}
	}
	if len(p.changes) == 0 {
		n.say("No file would change.")
	}
}

func (c content) shown() string {
	text, _, err := decode(c.data)
	switch {
	case c.link != "":
		return "(link to " + c.link + ")\n"
	case err != nil || len(c.data) > maxTextBytes:
		return fmt.Sprintf("(%d bytes, SHA-256 %s)\n", len(c.data), digest(c.data))
	default:
		return text
	}
}

func (n Node) showNotes(p *plan) {
	for _, note := range p.notes {
		n.say("Note: %s", crierrors.Printable(note))
	}
}
