package text

import (
	"fmt"
	"regexp"
	"strings"
)

// NoBreakSpace comes with text that was copied from a web page.
const NoBreakSpace = "\u00A0"

// slips are the usual causes behind a YAML parser's own words.
var slips = []struct{ holds, pattern, advice string }{
	{"```", "^```", "is a Markdown fence: remove it"},
	{"\t", `^ *\t+ *[^\s#]`, "is indented with a tab, and YAML takes only spaces"},
	{NoBreakSpace, `(^ *|[:-])` + NoBreakSpace, "has a no-break space (U+00A0) in place of a plain one"},
	{"{{", `\{\{`, "looks like a template: render it first, as with helm template"},
	{"//", `^[ \t]*//`, "is a // comment, which neither JSON nor YAML has"},
}

// YAMLSlip is a clause to add to the syntax error of a document, or empty if no usual cause is in it.
func YAMLSlip(document string, linesBefore int) string {
	for _, slip := range slips {
		if !strings.Contains(document, slip.holds) {
			continue
		}
		if at := regexp.MustCompile("(?m)" + slip.pattern).FindStringIndex(document); at != nil {
			return fmt.Sprintf("; line %d %s", linesBefore+1+strings.Count(document[:at[0]], "\n"), slip.advice)
		}
	}
	return ""
}
