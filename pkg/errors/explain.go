package errors

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Suspect is what an error's text suggests, with no other evidence.
type Suspect struct {
	Diagnosis
	// Unconfirmed says that the text has several causes, which Cause then lists.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Subject is the path, name or key that the text is about, if it gives one.
	Subject string `json:"subject,omitempty"`
}

// rule recognises one kind of fault in a runtime's text.
type rule struct {
	reason Reason
	// class is what the text alone supports; empty means the reason's usual one.
	// It is never ClassSpec for a text that has transient causes too.
	class Class
	// patterns are matched in any letter case, against text with escaped quotes
	// undone and white space collapsed. The first group is the subject.
	patterns []string
	// cause is a sentence in which {} stands for the subject.
	cause string
	// possible lists the causes that only evidence can tell apart.
	possible []string
	// fix replaces the catalogue's.
	fix string
}

type compiledRule struct {
	rule
	expressions []*regexp.Regexp
}

// table holds every rule; the first match wins. Rules that quote the pod's own
// words come early, so that a command named "connection refused" misleads nobody.
// It is compiled at the first failure, which a healthy node never has.
var table = sync.OnceValue(func() []compiledRule {
	var compiled []compiledRule
	for _, r := range slices.Concat(windowsRules, infrastructureRules, processRules, sysctlRules, nodeRules, mountRules, transientRules) {
		row := compiledRule{rule: r}
		for _, pattern := range r.patterns {
			row.expressions = append(row.expressions, regexp.MustCompile("(?i)"+pattern))
		}
		compiled = append(compiled, row)
	}
	return compiled
})

// maxMatchedBytes bounds the work on one text. Of a longer one, both ends are read.
const maxMatchedBytes = 32 << 10

// Explain recognises a runtime's error, also inside a kubelet event, a log line
// or layers of escaping. The class is ClassUnknown when no rule matches.
// ClassSpec here is a suspicion: only evidence may end a pod.
func Explain(text string) Suspect {
	if len(text) > maxMatchedBytes {
		text = withoutSecrets(text)
	}
	if len(text) > maxMatchedBytes {
		text = text[:maxMatchedBytes/2] + "\n" + text[len(text)-maxMatchedBytes/2:]
	}
	flat := withoutSecrets(flatten(text))
	for _, row := range table() {
		for _, expression := range row.expressions {
			if match := expression.FindStringSubmatch(flat); match != nil {
				return row.suspect(match, Innermost(matchingLine(text, expression)))
			}
		}
	}
	return Suspect{Diagnosis: Diagnosis{Class: ClassUnknown}}
}

// matchingLine picks the error out of a pasted log. An error that was folded
// over several lines stays whole.
func matchingLine(text string, expression *regexp.Regexp) string {
	for line := range strings.Lines(withoutSecrets(text)) {
		if expression.MatchString(flatten(line)) {
			return line
		}
	}
	return text
}

func (r rule) suspect(match []string, said string) Suspect {
	var subject string
	if len(match) > 1 {
		subject = match[1]
	}
	if strings.Contains(match[0], "/proc/sys/"+subject) && strings.Contains(string(r.reason), "Sysctl") {
		// A sysctl's name is its path with dots and slashes exchanged.
		subject = strings.NewReplacer("/", ".", ".", "/").Replace(subject)
	}
	usual, _ := Lookup(r.reason)
	cause := strings.ReplaceAll(cmp.Or(r.cause, usual.Meaning), "{}", clip(withoutIDs(subject), 200))
	if len(r.possible) > 0 {
		cause += " Possible causes, unconfirmed: " + strings.Join(r.possible, "; ") + "."
	}
	return Suspect{
		Diagnosis: Diagnosis{
			Reason:      r.reason,
			Class:       cmp.Or(r.class, usual.Class),
			Cause:       cause,
			Fix:         cmp.Or(r.fix, usual.Fix),
			RuntimeSaid: said,
			Advisory:    usual.Advisory,
		},
		Unconfirmed: len(r.possible) > 0,
		Subject:     subject,
	}
}
