package manifest

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/crishim/crishim/internal/sys/text"
)

// ReadText is text.Read for check and explain, which also take UTF-16 with no
// byte order mark. They know it by two ASCII characters at its start.
func ReadText(in io.Reader, limit int) (string, error) {
	buffered := bufio.NewReader(in)
	start, _ := buffered.Peek(4) // An error comes again with the next read.
	ascii := func(low, high int) bool {
		return len(start) == 4 && start[low] != 0 && start[high] == 0 && start[low+2] != 0 && start[high+2] == 0
	}
	mark := ""
	if ascii(0, 1) {
		mark = "\xff\xfe"
	} else if ascii(1, 0) {
		mark = "\xfe\xff"
	}
	return text.Read(io.MultiReader(strings.NewReader(mark), buffered), limit+len(mark))
}

const byteOrderMark = "\uFEFF"

// checkCharacters finds what the YAML parser refuses without naming a line.
func checkCharacters(name, content string) error {
	number := 0
	for line := range strings.Lines(content) {
		number++
		control := strings.IndexFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' })
		switch {
		case !utf8.ValidString(line):
			return &Error{name, number, "this line is not valid UTF-8; save the file as UTF-8 or UTF-16"}
		case control >= 0:
			return &Error{name, number, fmt.Sprintf("the control character %U is not allowed", line[control])}
		}
	}
	return nil
}
