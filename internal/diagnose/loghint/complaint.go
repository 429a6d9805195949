package loghint

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/crishim/crishim/internal/diagnose/evidence"
)

// Kind is what a program says went wrong.
type Kind int

const (
	// Unexplained is "cannot open FILE" with no reason given.
	Unexplained Kind = iota
	AccessDenied
	ReadOnly
	NotPermitted
	NotSetuid
	NotFound
	NotRunnable
)

// Hint is a line of a log that blames the container's surroundings. It is
// a hint on where to look, and none of its text goes into a message.
type Hint struct {
	Kind Kind
	Line string
	// path is the file that the line is about, if it names one.
	Path string
}

// phrases are tried in order, in lower case.
var phrases = []struct {
	Kind  Kind
	texts []string
}{
	{NotSetuid, []string{`"no new privileges" flag`, "effective uid is not 0", "must be suid", "must be setuid"}},
	{ReadOnly, []string{"read-only file system", "erofs"}},
	{AccessDenied, []string{"permission denied", "eacces", "eaccess", "accessdeniedexception"}},
	{NotPermitted, []string{"operation not permitted", "eperm"}},
	{NotRunnable, []string{"exec format error", "cannot execute binary file"}},
	{NotFound, []string{"bad interpreter", "required file not found", "not found", "no such file or directory"}},
	{Unexplained, []string{"cannot open", "can't open", "could not open", "unable to open", "failed to open", "cannot create", "can't create",
		"could not create", "unable to create", "failed to create", "cannot write", "unable to write", "not writable", "not writeable"}},
}

const (
	maxComplaints = 8

	pathPattern  = "[\"'`‘“]([^\"'`’”\\s]+)[\"'`’”]|(?:^|[\\s=(\\[])((?:\\.{0,2}|[\\w.-]+)/[^\\s\"'`:,;()\\[\\]]*)"
	errorPadding = `(?:[\s:,()\[\]=-]|\d|failed|for writing|for reading|for append|errno|os error|error|reason|because|cannot execute|is)*`
)

// A line often names other paths too, such as the script that printed it. Only
// the one next to the phrase is its subject.
var (
	pathBefore = lazy(`(?:` + pathPattern + `)(?i:` + errorPadding + `)$`)
	pathAfter  = lazy(`^(?i:: permission denied|: read-only file system|: operation not permitted)?[:,]?(?: @ \w+ -|(?: [A-Za-z]+){0,3}:?) ?(?:` + pathPattern + `)`)
	// otherReason follows "cannot open FILE" when the program does know why.
	otherReason = lazy(`(?i)no such|not found|not a directory|is a directory|too many|no space|exists|busy|invalid|timed? ?out|refused|input/output|quota|locked`)
)

// Find reads lines not older than since, newest first. Programs that
// could not be run count only if withCommands is set: "not found" is too common.
func Find(lines []evidence.Line, since time.Time, withCommands bool) []Hint {
	var complaints []Hint
	for _, line := range slices.Backward(lines) {
		if line.Time.Before(since) || len(complaints) == maxComplaints {
			break
		}
		c, ok := parseComplaint(line.Text)
		aboutCommand := c.Kind == NotFound || c.Kind == NotRunnable
		same := func(other Hint) bool {
			return other.Line == c.Line || c.Path != "" && other.Path == c.Path && other.Kind == c.Kind
		}
		if ok && (withCommands || !aboutCommand) && !slices.ContainsFunc(complaints, same) {
			complaints = append(complaints, c)
		}
	}
	return complaints
}

func parseComplaint(line string) (Hint, bool) {
	// JSON logs escape their quotes.
	line = strings.ReplaceAll(line, `\"`, `"`)
	lower := asciiLower(line)
	for _, phrase := range phrases {
		for _, text := range phrase.texts {
			start := strings.Index(lower, text)
			if start < 0 || isLetter(lower, start-1) || isLetter(lower, start+len(text)) {
				continue
			}
			c := Hint{Kind: phrase.Kind, Line: line, Path: subjectPath(line[:start], line[start+len(text):])}
			switch c.Kind {
			case Unexplained:
				return c, strings.HasPrefix(c.Path, "/") && !otherReason().MatchString(line)
			case NotFound, NotRunnable:
				return c, strings.Contains(c.Path, "/")
			default:
				return c, true
			}
		}
	}
	return Hint{}, false
}

func subjectPath(before, after string) string {
	match := pathAfter().FindStringSubmatch(after)
	// In "Permission denied for table 'users'" the quoted word is no file.
	if match != nil && !strings.Contains(match[1]+match[2], "/") && !strings.HasPrefix(after, ":") {
		match = nil
	}
	if match == nil && !strings.HasPrefix(after, " for ") && !strings.HasPrefix(after, " (publickey") {
		match = pathBefore().FindStringSubmatch(before)
	}
	if match == nil || strings.Contains(match[1], "://") {
		return ""
	}
	return match[1] + match[2]
}

func isLetter(lower string, i int) bool {
	return i >= 0 && i < len(lower) && 'a' <= lower[i] && lower[i] <= 'z'
}

// asciiLower keeps every byte in its place, which strings.ToLower does not.
func asciiLower(text string) string {
	lower := []byte(text)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] = b + 'a' - 'A'
		}
	}
	return string(lower)
}

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
