package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	crierrors "github.com/crishim/crishim/pkg/errors"
)

// colour is an SGR code.
type colour string

const (
	bold   colour = "1"
	red    colour = "1;31"
	green  colour = "32"
	yellow colour = "1;33"
	cyan   colour = "1;36"
)

// page collects text for people. Whatever it is given is escaped. Only a
// terminal gets colour and wrapped lines, so that a pipe sees one fact a line.
type page struct {
	out      io.Writer
	text     strings.Builder
	coloured bool
	width    int
}

// span is a piece of a heading.
type span struct {
	colour colour
	text   string
}

func newPage(out io.Writer) *page {
	const widest = 110
	p := &page{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.coloured = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && showsColour(file)
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			p.width = min(width, widest)
		}
	}
	return p
}

func (p *page) heading(spans ...span) {
	for _, s := range spans {
		if text := crierrors.Printable(s.text); p.coloured && s.colour != "" {
			p.text.WriteString("\x1b[" + string(s.colour) + "m" + text + "\x1b[0m")
		} else {
			p.text.WriteString(text)
		}
	}
	p.text.WriteByte('\n')
}

// detail adds an indented paragraph, unless its text is empty.
func (p *page) detail(label, text string) {
	const indent = "  "
	if text == "" {
		return
	}
	p.text.WriteString(indent)
	column := len(indent)
	for i, word := range strings.Split(label+crierrors.Printable(text), " ") {
		length := utf8.RuneCountInString(word)
		if i > 0 && p.width > 0 && column+1+length > p.width {
			p.text.WriteString("\n" + indent)
			column = len(indent)
		} else if i > 0 {
			p.text.WriteByte(' ')
			column++
		}
		p.text.WriteString(word)
		column += length
	}
	p.text.WriteByte('\n')
}

func (p *page) flush() error {
	_, err := io.WriteString(p.out, p.text.String())
	return err
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
