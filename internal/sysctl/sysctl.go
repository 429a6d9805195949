// Package sysctl lets this kernel judge a pod's sysctls, and words its answers.
package sysctl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/sysctl/kernel"
	"github.com/crishim/crishim/pkg/errors"
)

// Pod is what decides the fate of a pod's sysctls.
type Pod struct {
	Sysctls                             map[string]string
	HostNetwork, HostIPC, UserNamespace bool
	// UnprivilegedPorts and UnprivilegedICMP say that containerd adds its default
	// for ip_unprivileged_port_start and for ping_group_range.
	UnprivilegedPorts, UnprivilegedICMP bool
	// Kubelet tells which of Sysctls are the node's doing.
	Kubelet KubeletDefaults
}

// Setting is one sysctl, with its key as the request spells it.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Outcome is what became of one key.
type Outcome string

// The outcomes of a key.
const (
	Accepted Outcome = "accepted"
	// Altered is a value that the kernel takes but ignores or cuts short.
	Altered   Outcome = "altered"
	Fails     Outcome = "fails"
	Unchecked Outcome = "unchecked"
)

// Finding is the outcome for one of the pod's keys.
type Finding struct {
	Setting
	Outcome Outcome
	// Reason is set for a key that fails.
	Reason     errors.Reason
	Cause, Fix string
	// ConflictsWith is the other key, for a value that is valid alone.
	ConflictsWith string `json:",omitempty"`
	// Proven says that nothing between the trial and the real attempt, such as a
	// network plugin, a module or the choice of runtime, can save the key.
	Proven bool
}

// Result is this kernel's answer to a pod's whole set.
type Result struct {
	// Refusal is set when the pod's own keys are proven to fail.
	Refusal *errors.Diagnosis
	// Deferred are keys that only work in a certain order. Leave them out of the
	// request, and hand them to Apply once the sandbox is up.
	Deferred []Setting
	// Findings has one entry for each of the pod's keys, sorted by key.
	Findings []Finding
}

// Judge tries the pod's sysctls in throwaway namespaces. An error means that the
// trial could not run: the findings then say so, and nothing is refused.
func Judge(ctx context.Context, pod Pod) (Result, error) {
	result, err := survey(ctx, pod)
	if failed := pod.ownFailures(result.Findings); slices.ContainsFunc(failed, func(f Finding) bool { return f.Proven }) {
		refusal := summarize(failed)
		result.Refusal, result.Deferred = &refusal, nil
	}
	return result, err
}

// Apply writes net.* settings, in order, inside a sandbox's network namespace.
func Apply(netnsPath string, settings []Setting) error {
	for _, setting := range settings {
		if kernel.NamespaceOf(dotted(setting.Key)) != kernel.Network {
			return fmt.Errorf("sysctl %q is not part of a network namespace", setting.Key)
		}
	}
	var failure error
	err := kernel.InNetwork(netnsPath, func(sandbox kernel.Writer) {
		// A network plugin may have left other values than the trial began with,
		// which can reverse the order that works.
		var again []Setting
		for _, setting := range settings {
			if _, err := sandbox.Write(dotted(setting.Key), setting.Value); err != nil {
				again = append(again, setting)
			}
		}
		for _, setting := range again {
			if _, err := sandbox.Write(dotted(setting.Key), setting.Value); err != nil {
				failure = fmt.Errorf("failed to write sysctl %s = %q: %w", setting.Key, setting.Value, err)
				return
			}
		}
	})
	if err != nil {
		return err
	}
	return failure
}

// Normalize spells a key as the kubelet sends it: if the first separator is a
// slash, slashes and dots change places.
func Normalize(key string) string {
	if first := strings.IndexAny(key, "./"); first < 0 || key[first] == '.' {
		return key
	}
	return strings.NewReplacer(".", "/", "/", ".").Replace(key)
}

// dotted names the file that a runtime opens for a key. Runtimes turn every dot
// into a slash and leave slashes alone, so both are separators.
func dotted(key string) string { return strings.ReplaceAll(key, "/", ".") }

// containerdDefaults are the settings that containerd adds to the pod's own. It
// only looks for the dotted spelling.
func (p Pod) containerdDefaults() []Setting {
	var added []Setting
	add := func(enabled bool, key, value string) {
		if _, set := p.Sysctls[key]; enabled && !set && !p.HostNetwork {
			added = append(added, Setting{key, value})
		}
	}
	add(p.UnprivilegedPorts, portStart, "0")
	add(p.UnprivilegedICMP && !p.UserNamespace, pingGroups, "0 2147483647")
	return added
}

// sets reports whether the pod or containerd writes a dotted key.
func (p Pod) sets(key string) bool {
	for own := range p.Sysctls {
		if dotted(own) == key {
			return true
		}
	}
	return slices.ContainsFunc(p.containerdDefaults(), func(s Setting) bool { return s.Key == key })
}

func failures(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Outcome != Fails })
}
