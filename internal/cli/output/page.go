package output

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	crierrors "github.com/crishim/crishim/pkg/errors"
)

// Colour is an SGR code.
type Colour string

// The colours.
const (
	Plain  Colour = ""
	Bold   Colour = "1"
	Red    Colour = "1;31"
	Green  Colour = "32"
	Yellow Colour = "1;33"
	Cyan   Colour = "1;36"
)

// Page collects text for people. Whatever it is given is escaped. Only a
// terminal gets colour and wrapped lines, so that a pipe sees one fact a line.
type Page struct {
	out      io.Writer
	text     strings.Builder
	coloured bool
	width    int
}

// Span is a piece of a heading.
type Span struct {
	Colour Colour
	Text   string
}

// Of is a text in this colour.
func (c Colour) Of(text string) Span { return Span{c, text} }

// NewPage starts a page, which Flush writes.
func NewPage(out io.Writer) *Page {
	const widest = 110
	p := &Page{out: out}
	if file, ok := out.(*os.File); ok && IsTerminal(file) {
		p.coloured = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && showsColour(file)
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			p.width = min(width, widest)
		}
	}
	return p
}

// Heading adds a line.
func (p *Page) Heading(spans ...Span) {
	for _, s := range spans {
		if text := crierrors.Printable(s.Text); p.coloured && s.Colour != "" {
			p.text.WriteString("\x1b[" + string(s.Colour) + "m" + text + "\x1b[0m")
		} else {
			p.text.WriteString(text)
		}
	}
	p.text.WriteByte('\n')
}

// Detail adds an indented paragraph, unless its text is empty.
func (p *Page) Detail(label, text string) {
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

// Flush writes what was added since the last call.
func (p *Page) Flush() error {
	_, err := io.WriteString(p.out, p.text.String())
	p.text.Reset()
	return err
}

// Counted is a number with its noun.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// IsTerminal reports whether a person reads what is written.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
