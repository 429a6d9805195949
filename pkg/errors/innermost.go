package errors

import (
	"regexp"
	"strings"
	"sync"
)

// Innermost is the heart of a runtime's error, fit for a pod's status: without
// the layers that wrap it, the ids that change between attempts, and the
// environments and command lines that some runtimes quote.
func Innermost(text string) string {
	text = withoutSecrets(flatten(text))
	text = trailer().ReplaceAllString(text, "")
	start := 0
	for _, wrapper := range wrappers().FindAllStringIndex(text, -1) {
		if wrapper[1] < len(text) {
			start = wrapper[1]
		}
	}
	text = strings.TrimSpace(withoutIDs(text[start:]))
	if strings.Count(text, `"`)%2 == 1 {
		text = strings.TrimSuffix(text, `"`)
	}
	return text
}

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	wrappers = lazy(`(?:` + strings.Join([]string{
		`rpc error: code = \w+ desc =`,
		`Error response from daemon:`,
		`failed to (?:create|start) (?:containerd (?:task|container)|shim(?: task)?|sandbox(?: container)?(?: task)?)(?: for pod)?(?: "[^"]*")?:`,
		`failed to (?:setup network|create network namespace) for sandbox "[^"]*":`,
		`failed to generate (?:sandbox container |container "[^"]*" )?spec(?: opts| options)?:`,
		`(?:failed|unable) to get (?:sandbox runtime|OCI runtime for sandbox "[^"]*"):`,
		`failed to pull and unpack image "[^"]*":`,
		`OCI runtime (?:create|start) failed:`,
		`(?:runc|container) create failed:`,
		`unable to start container process:`,
		`error during container init:`,
		`\w+\.go:\d+:`,
		`(?:starting container process|container init|exec user process) caused:?`,
	}, "|") + `) "?`)

	// trailer is the gRPC code that containerd appends, with whatever a log line has after it.
	trailer = lazy(`"*: unknown(?:$|["':].*| \w+=.*)|"+ (?:pod|podSandboxID|containerID|logger)=.*`)

	escapedQuote = lazy(`\\+(?:"|u0022)|&(?:quot|#34);`)
	escapedSpace = lazy(`\\+n(?: |"|$)`)

	// Old runc quotes a whole NAME=value, and hcsshim a whole process. A value may
	// hold any quote, so no end of it can be trusted: the rest of the text goes.
	quotedEnvironment = lazy(`(?is)(?:invalid\s+environment\s+variable|environment\s+variable\s+(?:name|value)\s+can)` +
		`(?:\s+\\*"([\w.-]+)\\*":\s+(?:value|name)\s+contains\s+nul+\s+byte)?.*`)
	quotedProcess     = lazy(`(?is)(?:\s*extra\s+info:|\{?\\*"(?:CommandLine|CommandArgs|Environment)\\*":|(putenv)\s).*`)
	quotedCommandLine = lazy(`(?is)(from\s+commandline).*?(:\s+failed\s+to\s+find\s+executable(?:\s+\\*"[^"\s]*")?|$).*`)

	bundlePath = lazy(`/[^\s"'` + "`" + `]*/io\.containerd\.runtime\.v[\w.]+/[^/\s]+/[^/\s]+/rootfs(/|\b)`)
	podPath    = lazy(`/[^\s"'=:` + "`" + `]*/pods/[\w-]+/(volume|containers/|etc-hosts)`)
	noise      = lazy(` \(via /proc/[\w/-]+\)|, dstFd=/proc/[\w/-]+|time="[^"]*" | \(properties \[.*\]\)`)
	changingID = lazy(strings.Join([]string{
		`[0-9a-fA-F]{8}(?:[-_][0-9a-fA-F]{4}){3}[-_][0-9a-fA-F]{12}(?:_\d+)?`,
		`[0-9a-f]{32,}(?:_\d+)?`,
		`\b(?:veth|cali|lxc|eni)[0-9a-f]{8,}\b`,
	}, "|"))
	changingNumber = lazy(`(/proc/(?:self/fd/|thread-self/fd/)?|/snapshots/|containerd-mount|ctd-volume|/termination-log/|\bpid[ =]|\bvsock )\d+`)
	sourcePort     = lazy(`:\d+->`)
)

// flatten undoes the quoting and folding that logs, JSON and YAML add.
func flatten(text string) string {
	text = escapedQuote().ReplaceAllString(text, `"`)
	text = escapedSpace().ReplaceAllStringFunc(text, func(match string) string {
		return strings.TrimLeft(match, `\`)[1:]
	})
	return strings.Join(strings.Fields(text), " ")
}

func withoutSecrets(text string) string {
	if match := quotedEnvironment().FindStringSubmatch(text); match != nil {
		text = strings.TrimSuffix(text, match[0]) + "invalid environment variable"
		if name := match[1]; name != "" {
			text += ` "` + name + `": value contains nul byte`
		}
	}
	text = quotedCommandLine().ReplaceAllString(text, "$1$2")
	return quotedProcess().ReplaceAllString(text, "$1")
}

func withoutIDs(text string) string {
	text = noise().ReplaceAllString(text, "")
	text = bundlePath().ReplaceAllString(text, "/")
	text = podPath().ReplaceAllString(text, "<pod>/$1")
	text = changingID().ReplaceAllString(text, "<id>")
	text = sourcePort().ReplaceAllString(text, "->")
	return changingNumber().ReplaceAllString(text, "$1<n>")
}
