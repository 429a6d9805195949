package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/cli/manifest"
	"github.com/crishim/crishim/internal/cli/profile"
	"github.com/crishim/crishim/internal/sysctl"
	"github.com/crishim/crishim/pkg/errors"
)

const (
	// MaxSysctls bounds one pod's keys, at more than a kernel has for a pod.
	MaxSysctls = 1000

	sysctlsPath  = "securityContext.sysctls"
	fixUnchecked = "Only a real start can tell; behind crishim, a failure then names its cause."
)

func (w *workload) checkSysctls(ctx context.Context, judge Judge, kubelet *profile.Kubelet) {
	pod, places := w.sysctlsOfPod()
	if len(pod.Sysctls) == 0 {
		return
	}
	if class := w.Spec.Field("runtimeClassName").Text(); class != "" {
		for _, item := range w.Spec.Get(sysctlsPath).Items() {
			w.add(item, SeverityNotChecked, errors.NotChecked,
				fmt.Sprintf("sysctl %s was not checked: the RuntimeClass %s may bring a kernel of its own.", item.Field("name").Text(), manifest.Clip(class)),
				"If it runs on the node's kernel, check the manifest without runtimeClassName.")
			w.noteUnsafe(item, kubelet)
		}
		return
	}
	verdict := judge(ctx, pod)
	for _, finding := range verdict.Findings {
		item := places[finding.Key]
		switch finding.Outcome {
		case sysctl.Fails:
			w.add(item, SeverityError, finding.Reason, finding.Cause, finding.Fix)
			continue
		case sysctl.Unchecked:
			w.add(item, SeverityNotChecked, errors.NotChecked, finding.Cause, fixUnchecked)
		case sysctl.Altered:
			w.add(item, SeverityWarning, errors.SysctlValueAltered, finding.Cause, finding.Fix)
		case sysctl.Accepted:
		}
		if slices.Contains(verdict.Deferred, finding.Setting) {
			w.add(item, SeverityWarning, errors.SysctlOrderMatters,
				"sysctl "+finding.Key+" and the key that bounds it work in one order only. Without crishim the pod starts by luck.", usualFix(errors.SysctlOrderMatters))
		}
		w.noteUnsafe(item, kubelet)
	}
}

// sysctlsOfPod builds what the kubelet would send to containerd 2, whose two
// defaults are on, and remembers where each key stands.
func (w *workload) sysctlsOfPod() (sysctl.Pod, map[string]manifest.Value) {
	pod := sysctl.Pod{
		Sysctls:     map[string]string{},
		HostNetwork: w.Spec.Field("hostNetwork").Is("true"), HostIPC: w.Spec.Field("hostIPC").Is("true"),
		UserNamespace:     w.Spec.Field("hostUsers").Is("false"),
		UnprivilegedPorts: true, UnprivilegedICMP: true,
	}
	places := map[string]manifest.Value{}
	list := w.Spec.Get(sysctlsPath)
	items := list.Items()
	if len(items) > MaxSysctls {
		w.add(list, SeverityNotChecked, errors.NotChecked, fmt.Sprintf("The pod has more sysctls than the limit of %d.", MaxSysctls), fixUnchecked)
		return pod, nil
	}
	for _, item := range items {
		name, value := item.Field("name").Text(), item.Field("value")
		if isPlaceholder(item.Field("name")) || isPlaceholder(value) {
			w.add(item, SeverityNotChecked, errors.NotChecked, "sysctl "+name+" was not checked: the controller fills it in.", fixUnchecked)
			continue
		}
		key := sysctl.Normalize(name)
		if strings.TrimSpace(name) == "" {
			item.Complain("has no name")
			continue
		}
		if earlier, twice := places[key]; twice && earlier.Field("name").Is(name) {
			item.Complain("sets %s again, after line %d", name, earlier.Line())
		} else if twice {
			w.add(earlier, SeverityWarning, errors.SysctlValueAltered,
				fmt.Sprintf("sysctl %s is set again on line %d, in its other spelling, and the kubelet keeps that value.", key, item.Line()), "Remove one of the two.")
		}
		if value.NeedsQuotes() {
			w.add(value, SeverityWarning, errors.UnquotedValue,
				fmt.Sprintf("The value %s has no quotes, and the API server takes only a string. It was checked as if it had them.", value.Text()),
				fmt.Sprintf("Write %q.", value.Text()))
		}
		pod.Sysctls[key], places[key] = value.Text(), item
	}
	return pod, places
}

func (w *workload) noteUnsafe(item manifest.Value, kubelet *profile.Kubelet) {
	name := item.Field("name").Text()
	safe, since := sysctl.KubeletAdmits(name)
	var recent, versionKnown bool
	if kubelet != nil {
		recent, versionKnown = kubelet.AtLeast(since)
	}
	severity, cause := SeverityWarning, " is not on the kubelet's safe list, so it needs allowedUnsafeSysctls."
	switch {
	case safe && (since == "" || recent), kubelet != nil && kubelet.Allows(name):
		return
	case kubelet != nil && (!safe || versionKnown):
		severity, cause = SeverityError, " is not allowed by the profiled node's kubelet, which would turn the pod away."
	case safe:
		cause = " needs allowedUnsafeSysctls on a kubelet older than " + since + "."
	}
	w.add(item, severity, errors.SysctlForbidden, "sysctl "+name+cause, usualFix(errors.SysctlForbidden))
}

func usualFix(reason errors.Reason) string {
	entry, _ := errors.LookupAny(reason)
	return entry.Fix
}
