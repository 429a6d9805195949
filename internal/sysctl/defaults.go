package sysctl

import (
	"context"
	"slices"

	"github.com/crishim/crishim/pkg/errors"
)

// KubeletDefaults is the kubelet's defaultPodSysctls. The kubelet merges them into
// each request, where nothing tells them from the pod's own.
type KubeletDefaults struct {
	// Settings has keys as the kubelet sends them.
	Settings map[string]KubeletDefault `json:"settings,omitempty"`
	// Outdated says that the kubelet uses defaults, and has not read the latest
	// change to its configuration. Any key may then be one of them.
	Outdated bool `json:"outdated,omitempty"`
}

// KubeletDefault is a default's value, and the configuration file that sets it.
type KubeletDefault struct {
	Value string `json:"value"`
	File  string `json:"file"`
}

// JudgeKubeletDefaults tries the defaults as an ordinary pod gets them, and
// returns those that fail. pod gives what containerd adds.
func JudgeKubeletDefaults(ctx context.Context, pod Pod) ([]Finding, error) {
	pod.Sysctls = map[string]string{}
	for key, setting := range pod.Kubelet.Settings {
		// The kubelet gives these only to pods with a user namespace, which no trial can judge.
		if !ofUserNamespace(key) {
			pod.Sysctls[key] = setting.Value
		}
	}
	result, err := survey(ctx, pod)
	failed := failures(result.Findings)
	for i := range failed {
		failed[i].Cause, failed[i].Fix = pod.blameKubelet(failed[i].Key, failed[i].Cause)
	}
	return failed, err
}

// isDefault also holds for a pod that repeats a default, which would fail without its own entry too.
func (p Pod) isDefault(key string) bool {
	setting, listed := p.Kubelet.Settings[key]
	value, sent := p.Sysctls[key]
	return listed && sent && value == setting.Value
}

// kubeletsKey finds the default that a finding may be due to: its own key, or the one that bounds it.
func (p Pod) kubeletsKey(f Finding) (key string, found bool) {
	if p.isDefault(f.Key) {
		return f.Key, true
	}
	if f.ConflictsWith != "" && p.isDefault(f.ConflictsWith) {
		return f.ConflictsWith, true
	}
	return "", p.Kubelet.Outdated
}

// ownFailures leaves out the failures that the pod's author may have no part in.
func (p Pod) ownFailures(findings []Finding) []Finding {
	return slices.DeleteFunc(failures(findings), func(f Finding) bool {
		_, found := p.kubeletsKey(f)
		return found
	})
}

// blameKubelet rewords a failure for a key that kubeletsKey found.
func (p Pod) blameKubelet(key, cause string) (newCause, fix string) {
	if key == "" {
		return cause + " It may come from the kubelet's defaultPodSysctls, whose configuration has changed since the kubelet started.",
			"Restart the kubelet, or correct the key in " + field + " if the pod sets it."
	}
	return cause + " The kubelet adds " + show(key) + " to every pod.",
		"Correct or remove it under defaultPodSysctls in the kubelet's configuration, " +
			errors.Printable(shorten(p.Kubelet.Settings[key].File, 200)) + ", and restart the kubelet."
}
