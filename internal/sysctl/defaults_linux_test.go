package sysctl

import (
	"strings"
	"testing"

	"github.com/crishim/crishim/pkg/errors"
)

func TestABadDefaultOfTheKubeletIsTheNodesFault(t *testing.T) {
	needTrials(t)
	const key, file = "kernel.shm_rmid_forced", "/etc/kubelet.yaml"
	defaults := KubeletDefaults{Settings: map[string]KubeletDefault{key: {"hello", file}, portRange: {"2000 3000", file}}}
	for _, c := range []struct {
		name       string
		pod        Pod
		outdated   bool
		failing    string
		class      errors.Class
		says, hide string
	}{
		{"the default", podWith(key, "hello"), false, key, errors.ClassNode, file, field},
		{"the pod's own value", podWith(key, "junk"), false, key, errors.ClassSpec, field, "kubelet"},
		{"both are bad", podWith(key, "hello", "kernel.msgmax", "x"), false, "kernel.msgmax", errors.ClassSpec, "kernel.msgmax", key},
		{"at odds with a default", podWith(portStart, "5000", portRange, "2000 3000"), false, portStart, errors.ClassNode, "adds " + portRange, "the pod sets"},
		{"bad beside a default", podWith(portStart, "x", portRange, "2000 3000"), false, portStart, errors.ClassSpec, field, "kubelet"},
		{"the file is mended before the restart", podWith("kernel.msgmax", "x"), true, "kernel.msgmax", errors.ClassNode, "Restart the kubelet", file},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.pod.Kubelet = defaults
			c.pod.Kubelet.Outdated = c.outdated
			if refusal := mustJudge(t, c.pod).Refusal; (refusal != nil) != (c.class == errors.ClassSpec) || refusal != nil && strings.Contains(refusal.Message(), c.hide) {
				t.Errorf("the refusal is %+v", refusal)
			}
			d, _ := Explain(t.Context(), c.pod, "write /proc/sys/"+strings.ReplaceAll(c.failing, ".", "/")+": invalid argument")
			if text := d.Cause + d.Fix; d.Class != c.class || !strings.Contains(text, c.says) || strings.Contains(text, c.hide) {
				t.Errorf("got %+v", d)
			}
		})
	}

	defaults.Settings["user.max_user_namespaces"] = KubeletDefault{"0", file}
	failed, err := JudgeKubeletDefaults(t.Context(), Pod{Kubelet: defaults})
	if err != nil || len(failed) != 1 || failed[0].Key != key || !strings.Contains(failed[0].Fix, file) {
		t.Errorf("the defaults alone give %+v, %v", failed, err)
	}
}
