package diagnose

import (
	"slices"
	"strings"
	"time"

	"github.com/crishim/crishim/internal/diagnose/evidence"
)

// grievance is what a program says went wrong.
type grievance int

const (
	// unexplained is "cannot open FILE" with no reason given.
	unexplained grievance = iota
	accessDenied
	readOnly
	notPermitted
	notSetuid
	notFound
	notRunnable
)

// complaint is a line of a log that blames the container's surroundings. It is
// a hint on where to look, and none of its text goes into a message.
type complaint struct {
	grievance grievance
	line      string
	// path is the file that the line is about, if it names one.
	path string
}

// phrases are tried in order, in lower case.
var phrases = []struct {
	grievance grievance
	texts     []string
}{
	{notSetuid, []string{`"no new privileges" flag`, "effective uid is not 0", "must be suid", "must be setuid"}},
	{readOnly, []string{"read-only file system", "erofs"}},
	{accessDenied, []string{"permission denied", "eacces", "eaccess", "accessdeniedexception"}},
	{notPermitted, []string{"operation not permitted", "eperm"}},
	{notRunnable, []string{"exec format error", "cannot execute binary file"}},
	{notFound, []string{"bad interpreter", "required file not found", "not found", "no such file or directory"}},
	{unexplained, []string{"cannot open", "can't open", "could not open", "unable to open", "failed to open", "cannot create", "can't create",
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

// findComplaints reads lines not older than since, newest first. Programs that
// could not be run count only if withCommands is set: "not found" is too common.
func findComplaints(lines []evidence.Line, since time.Time, withCommands bool) []complaint {
	var complaints []complaint
	for _, line := range slices.Backward(lines) {
		if line.Time.Before(since) || len(complaints) == maxComplaints {
			break
		}
		c, ok := parseComplaint(line.Text)
		aboutCommand := c.grievance == notFound || c.grievance == notRunnable
		same := func(other complaint) bool {
			return other.line == c.line || c.path != "" && other.path == c.path && other.grievance == c.grievance
		}
		if ok && (withCommands || !aboutCommand) && !slices.ContainsFunc(complaints, same) {
			complaints = append(complaints, c)
		}
	}
	return complaints
}

func parseComplaint(line string) (complaint, bool) {
	// JSON logs escape their quotes.
	line = strings.ReplaceAll(line, `\"`, `"`)
	lower := asciiLower(line)
	for _, phrase := range phrases {
		for _, text := range phrase.texts {
			start := strings.Index(lower, text)
			if start < 0 || isLetter(lower, start-1) || isLetter(lower, start+len(text)) {
				continue
			}
			c := complaint{grievance: phrase.grievance, line: line, path: subjectPath(line[:start], line[start+len(text):])}
			switch c.grievance {
			case unexplained:
				return c, strings.HasPrefix(c.path, "/") && !otherReason().MatchString(line)
			case notFound, notRunnable:
				return c, strings.Contains(c.path, "/")
			default:
				return c, true
			}
		}
	}
	return complaint{}, false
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
