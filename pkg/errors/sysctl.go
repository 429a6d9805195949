package errors

import (
	"slices"
	"strings"
)

// SysctlError is what a runtime said about one sysctl.
type SysctlError struct {
	// Name is in the form with dots.
	Name    string
	Problem SysctlProblem
	// Writing means that the key opened, and the write failed.
	Writing bool
	// Said is the part of the text that is about the sysctl.
	Said string
}

// SysctlProblem is the kind of a SysctlError.
type SysctlProblem int

// The problems.
const (
	SysctlOtherProblem SysctlProblem = iota
	SysctlMissing
	SysctlBadValue
	// SysctlLocked means that the kernel did not let the runtime write.
	SysctlLocked
	// SysctlTurnedAway means that the runtime refused the key without asking the kernel.
	SysctlTurnedAway
)

var (
	// sysctlMention finds a key in the words of runc 1.0 to 1.5 and of crun.
	sysctlMention = lazy("(?:(?:failed to write|write|open|the) )?sysctl (?:key )?\\\\*[\"`]?([\\w./-]+)" +
		"|(?:open|write to|write) `?/proc/sys/([\\w./-]+)")
	sysctlPhrases = []struct {
		problem SysctlProblem
		phrases []string
	}{
		{SysctlMissing, []string{notFound, "not a directory", "is a directory"}},
		{SysctlBadValue, []string{"invalid argument", "numerical result out of range", "result not representable"}},
		{SysctlLocked, []string{"permission denied", "operation not permitted", "read-only file system"}},
		{SysctlTurnedAway, []string{"separate kernel namespace", "not allowed in", "not allowed as", "requires a new", "is not namespaced", "conflicts with oci"}},
	}
)

// ParseSysctlError reads runc's or crun's error about a sysctl.
func ParseSysctlError(text string) (SysctlError, bool) {
	// Network plugins write sysctls too, and fail in the same words.
	at := sysctlMention().FindStringSubmatchIndex(text)
	if at == nil || strings.Contains(text[:at[0]], "failed to setup network") {
		return SysctlError{}, false
	}
	said, _, _ := strings.Cut(text[at[0]:], "\n")
	e := SysctlError{
		Name:    text[max(at[2], at[4]):max(at[3], at[5])],
		Writing: strings.Contains(text[at[0]:at[1]], "write") && !strings.Contains(said, ": open /proc/sys/"),
		Said:    strings.TrimSuffix(strings.TrimSpace(said), ": unknown"),
	}
	if first := strings.IndexAny(e.Name, "./"); first >= 0 && e.Name[first] == '/' {
		e.Name = strings.NewReplacer("/", ".", ".", "/").Replace(e.Name)
	}
	// The value may be quoted in between, so the last phrase counts.
	last, lower := -1, strings.ToLower(said)
	for _, candidate := range sysctlPhrases {
		for _, phrase := range candidate.phrases {
			if index := strings.LastIndex(lower, phrase); index > last {
				last, e.Problem = index, candidate.problem
			}
		}
	}
	return e, true
}

func sysctlFault(fits func(SysctlError) bool) matcher {
	return func(flat string) (string, bool) {
		e, ok := ParseSysctlError(flat)
		return e.Name, ok && fits(e)
	}
}

func (e SysctlError) addedByContainerd() bool {
	return e.Name == "net.ipv4.ip_unprivileged_port_start" || e.Name == "net.ipv4.ping_group_range"
}

func (e SysctlError) dependsOnAnother() bool {
	return slices.ContainsFunc([]string{"ip_unprivileged_port_start", "ip_local_port_range", "frag_low_thresh", "frag_high_thresh"},
		func(ending string) bool { return strings.HasSuffix(e.Name, ending) })
}
