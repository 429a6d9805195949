package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/cli/manifest"
	"github.com/crishim/crishim/internal/sysctl"
)

const (
	sysctlsPath  = "securityContext.sysctls"
	fixUnchecked = "Only a real start can tell; behind crishim, a failure then names its cause."
)

func (w *workload) checkSysctls(ctx context.Context, judge Judge) {
	pod, places := w.sysctlsOfPod()
	if len(pod.Sysctls) == 0 {
		return
	}
	if class := w.spec.Field("runtimeClassName").Text(); class != "" {
		for _, item := range w.spec.Get(sysctlsPath).Items() {
			w.add(item, SeverityNotChecked, NotChecked,
				fmt.Sprintf("sysctl %s was not checked: the RuntimeClass %s may bring a kernel of its own.", item.Field("name").Text(), class),
				"If it runs on the node's kernel, check the manifest without runtimeClassName.")
			w.noteUnsafe(item)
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
			w.add(item, SeverityNotChecked, NotChecked, finding.Cause, fixUnchecked)
		case sysctl.Altered:
			w.add(item, SeverityWarning, SysctlValueAltered, finding.Cause, finding.Fix)
		case sysctl.Accepted:
		}
		if slices.Contains(verdict.Deferred, finding.Setting) {
			w.add(item, SeverityWarning, SysctlOrderMatters,
				"sysctl "+finding.Key+" and the key that bounds it work in one order only. Without crishim the pod starts by luck.", fixOrder)
		}
		w.noteUnsafe(item)
	}
}

// sysctlsOfPod builds what the kubelet would send to containerd 2, whose two
// defaults are on, and remembers where each key stands.
func (w *workload) sysctlsOfPod() (sysctl.Pod, map[string]manifest.Value) {
	pod := sysctl.Pod{
		Sysctls:     map[string]string{},
		HostNetwork: w.spec.Field("hostNetwork").Is("true"), HostIPC: w.spec.Field("hostIPC").Is("true"),
		UserNamespace:     w.spec.Field("hostUsers").Is("false"),
		UnprivilegedPorts: true, UnprivilegedICMP: true,
	}
	places := map[string]manifest.Value{}
	for _, item := range w.spec.Get(sysctlsPath).Items() {
		name, value := item.Field("name").Text(), item.Field("value")
		key := sysctl.Normalize(name)
		if strings.TrimSpace(name) == "" {
			item.Complain("has no name")
			continue
		}
		if earlier, twice := places[key]; twice && earlier.Field("name").Is(name) {
			item.Complain("sets %s again, after line %d", name, earlier.Line())
		} else if twice {
			w.add(earlier, SeverityWarning, SysctlValueAltered,
				fmt.Sprintf("sysctl %s is set again on line %d, in its other spelling, and the kubelet keeps that value.", key, item.Line()), "Remove one of the two.")
		}
		if value.NeedsQuotes() {
			w.add(value, SeverityWarning, UnquotedValue,
				fmt.Sprintf("The value %s has no quotes, and the API server takes only a string. It was checked as if it had them.", value.Text()),
				fmt.Sprintf("Write %q.", value.Text()))
		}
		pod.Sysctls[key], places[key] = value.Text(), item
	}
	return pod, places
}

func (w *workload) noteUnsafe(item manifest.Value) {
	name := item.Field("name").Text()
	switch admitted, since := sysctl.KubeletAdmits(name); {
	case !admitted:
		w.add(item, SeverityWarning, SysctlForbidden, "sysctl "+name+" is not on the kubelet's safe list, so it needs allowedUnsafeSysctls.", fixUnsafe)
	case since != "":
		w.add(item, SeverityWarning, SysctlForbidden, "sysctl "+name+" needs allowedUnsafeSysctls on a kubelet older than "+since+".", fixUnsafe)
	}
}
