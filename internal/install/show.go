package install

import (
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/crishim/crishim/internal/install/filetx"
	crierrors "github.com/crishim/crishim/pkg/errors"
)

func printablePath(path string) string { return crierrors.Printable(path) }

func (n Node) showPlan(p *filetx.Plan) {
	for _, c := range p.Changes {
		from, to := c.Path, c.Path
		if !c.Before.Exists {
			from = "/dev/null"
		}
		if !c.After.Exists {
			to = "/dev/null"
		}
		for line := range strings.Lines(udiff.Unified(from, to, c.Before.Shown(), c.After.Shown())) {
			columns := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
			for i, column := range columns {
				columns[i] = crierrors.Printable(column)
			}
			n.say("%s", strings.Join(columns, "\t"))
		}
	}
	if len(p.Changes) == 0 {
		n.say("No file would change.")
	}
}

func (n Node) showNotes(p *filetx.Plan) {
	for _, note := range p.Notes {
		n.say("Note: %s", crierrors.Printable(note))
	}
}
