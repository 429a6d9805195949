package linux

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/internal/diagnose/loghint"
	"github.com/crishim/crishim/pkg/errors"
)

// operation is something that the kernel allows only with capabilities.
type operation struct {
	words func() *regexp.Regexp
	what  string
	needs []string
	// alsoDenied is set where tools report the refusal as "permission denied".
	alsoDenied bool
}

var switchingUser = operation{
	words: lazy(`(?i)\b(?:set(?:e|re|res)?[ug]id|(?:set|init) ?groups|set (?:user|group) id|switch(?:ing)? (?:to|user)|drop(?:ping)? (?:root|priv\w+)|su-exec|setpriv)\b`),
	what:  "switch to another user", needs: []string{"SETUID", "SETGID"},
}

var operations = []operation{
	switchingUser,
	{words: lazy(`(?i)\b[fl]?chown|chgrp|(?:chang|preserv)\w+ (?:the )?(?:owner|group)`), what: "change a file's owner", needs: []string{"CHOWN"}},
	{words: lazy(`(?i)\bf?chmod|(?:chang|preserv)\w+ (?:the )?(?:permissions|mode)|\butime`), what: "change another user's file", needs: []string{"FOWNER"}},
	{words: lazy(`(?i)\bping6?:|raw socket|SOCK_RAW|AF_PACKET`), what: "open a raw socket", needs: []string{"NET_RAW"}, alsoDenied: true},
	{words: lazy(`(?i)RTNETLINK|\bSIOC[SAD]\w+|\bip6?tables\b|\bnft\b|TUNSETIFF`), what: "configure the network", needs: []string{"NET_ADMIN"}, alsoDenied: true},
	{words: lazy(`(?i)^u?mount:|\bmount\(|\bunshare\b|sethostname|\bsetns\b`), what: "mount or change namespaces", needs: []string{"SYS_ADMIN"}, alsoDenied: true},
	{words: lazy(`(?i)\bchroot\b`), what: "change its root directory", needs: []string{"SYS_CHROOT"}},
	{words: lazy(`(?i)\bmknod\b`), what: "make a device file", needs: []string{"MKNOD"}},
	{words: lazy(`(?i)\bsetrlimit\b|\bulimit\b|error setting limit`), what: "raise a resource limit", needs: []string{"SYS_RESOURCE"}},
	{words: lazy(`(?i)\bmlock|lock memory`), what: "lock memory", needs: []string{"IPC_LOCK"}},
	{words: lazy(`(?i)setpriority|sched_setscheduler|^(?:re)?nice:`), what: "raise its priority", needs: []string{"SYS_NICE"}, alsoDenied: true},
	{words: lazy(`(?i)settimeofday|clock_settime|adjtime|set date`), what: "set the clock", needs: []string{"SYS_TIME"}},
	{words: lazy(`(?i)\bptrace\b`), what: "trace a process", needs: []string{"SYS_PTRACE"}},
	{words: lazy(`(?i)\b(?:modprobe|insmod)\b`), what: "load a kernel module", needs: []string{"SYS_MODULE"}},
	{words: lazy(`(?i)\bcapset\b|cap_set_proc|CAPBSET_DROP`), what: "change its capabilities", needs: []string{"SETPCAP"}},
}

func (c *container) checkPrivilege(complaint loghint.Hint) errors.Diagnosis {
	if complaint.Kind == loghint.NotSetuid {
		return c.checkSetuidHelper(complaint)
	}
	words := complaint.Line
	if strings.Contains(complaint.Path, "/") {
		words = strings.ReplaceAll(words, complaint.Path, "")
	}
	for _, op := range operations {
		refused := complaint.Kind == loghint.NotPermitted || complaint.Kind == loghint.AccessDenied && op.alsoDenied && complaint.Path == ""
		if refused && op.words().MatchString(words) {
			return c.lacking(op)
		}
	}
	return errors.Diagnosis{}
}

func (c *container) lacking(op operation) errors.Diagnosis {
	who := c.user()
	names := slices.DeleteFunc(slices.Clone(op.needs), who.has)
	if len(names) == 0 {
		return errors.Diagnosis{}
	}
	absent, noun := strings.Join(names, " and "), "capability"
	if len(names) > 1 {
		noun = "capabilities"
	}
	cause := fmt.Sprintf("The log says that the program may not %s. That takes the %s %s, which the container", op.what, noun, absent)
	if who.UID == 0 {
		return finding.Of(errors.MissingCapability, cause+" does not have.",
			fmt.Sprintf("Add %s to securityContext.capabilities.add, or configure the program not to try.", absent))
	}
	return finding.Of(errors.MissingCapability, fmt.Sprintf("%s cannot use, since it ran as %s and not as root.", cause, who),
		fmt.Sprintf("Configure the program not to try, or run it as root with %s.", absent))
}

func (c *container) checkSetuidHelper(complaint loghint.Hint) errors.Diagnosis {
	if c.user().UID == 0 {
		return errors.Diagnosis{}
	}
	helper, _, _ := strings.Cut(complaint.Line, ":")
	for _, name := range c.candidates(helper) {
		trail := c.find(name)
		if trail.Outcome != evidence.Found {
			continue
		}
		switch {
		case trail.Last.Mode&fs.ModeSetuid == 0:
			return c.lacking(switchingUser)
		case c.spec.Process.NoNewPrivileges:
			return finding.Of(errors.PrivilegeEscalationBlocked,
				fmt.Sprintf("The log says that %s could not become root. It is setuid, but allowPrivilegeEscalation: false keeps it at %s.", short(name), c.user()), "")
		}
		break
	}
	return errors.Diagnosis{}
}

var boundPort = lazy(`(?i)(?:\bbind|\blisten).*?(?:[\d\]*: ]:|\bport )(\d{1,4})(?:[^\d.]|$)`)

// checkLowPort asks the sandbox, since containerd 2 opens all ports to every user.
func (d *Node) checkLowPort(ctx context.Context, c *container, complaint loghint.Hint) errors.Diagnosis {
	const (
		sysctl        = "net.ipv4.ip_unprivileged_port_start"
		kernelDefault = "1024"
	)
	match := boundPort().FindStringSubmatch(complaint.Line)
	if complaint.Kind != loghint.AccessDenied || match == nil || c.user().has("NET_BIND_SERVICE") {
		return errors.Diagnosis{}
	}
	sandbox, err := d.load(ctx, &cri.ContainerStatus{Id: c.spec.Annotations["io.kubernetes.cri.sandbox-id"]})
	if c.failed(err) || sandbox.spec.Linux == nil {
		return errors.Diagnosis{}
	}
	setting, set := sandbox.spec.Linux.Sysctl[sysctl]
	fix := "Listen on a higher port, or set " + sysctl + " to 0 in the pod's securityContext.sysctls."
	if !slices.ContainsFunc(sandbox.spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == specs.NetworkNamespace }) {
		content, err := os.ReadFile("/proc/sys/" + strings.ReplaceAll(sysctl, ".", "/"))
		c.failed(err)
		setting, fix = string(content), "Listen on a higher port, or run as root with the capability NET_BIND_SERVICE."
	} else if !set {
		setting = kernelDefault
	}
	port, _ := strconv.Atoi(match[1])
	first, _ := strconv.Atoi(strings.TrimSpace(setting))
	if port == 0 || port >= first {
		return errors.Diagnosis{}
	}
	return finding.Of(errors.MissingCapability,
		fmt.Sprintf("The log says that the program may not listen on a port below %d. That takes the capability NET_BIND_SERVICE, which it lacked as %s.", first, c.user()), fix)
}
