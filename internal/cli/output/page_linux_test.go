package output

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestColourOnlyInATerminalThatWantsIt(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	if err := unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	t.Setenv("TERM", "xterm")
	for noColour, want := range map[string]string{"": "\x1b[1;31ma\\a\x1b[0m", "1": `a\a`} {
		t.Setenv("NO_COLOR", noColour)
		p := NewPage(terminal)
		p.Heading(Red.Of("a\a"))
		if err := p.Flush(); err != nil {
			t.Fatal(err)
		}
		if line, err := bufio.NewReader(screen).ReadString('\n'); err != nil || strings.TrimSpace(line) != want {
			t.Errorf("NO_COLOR=%s: %q, %v", noColour, line, err)
		}
	}
}
