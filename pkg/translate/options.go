package translate

import "cmp"

// Option is a Linux-only option as a pod's author writes it.
type Option struct {
	// Pod is the option's dotted path under the pod's spec, and Container its
	// path under each container. Either is empty where the option has no such
	// form. A segment that ends in [] is a list: the rest applies to each item.
	Pod, Container string
	// Why says why Windows cannot honour it.
	Why string
	// Harmless is the value, if any, that asks for nothing.
	Harmless string
	// Refused says that any other value is refused instead of dropped.
	Refused bool
}

func (o Option) name() string { return cmp.Or(o.Container, o.Pod) }

func ofPod(field, why, harmless string) Option {
	return Option{Pod: "securityContext." + field, Why: why, Harmless: harmless}
}

func ofContainer(field, why, harmless string) Option {
	return Option{Container: "securityContext." + field, Why: why, Harmless: harmless}
}

func ofBoth(field, why string) Option {
	return Option{Pod: "securityContext." + field, Container: "securityContext." + field, Why: why}
}

const (
	noSELinux = "Windows has no SELinux"
	noGroups  = "Windows has no numeric groups"
	noCgroups = "Windows has no cgroups"
	noIDMaps  = "Windows has no id-mapped mounts"
	noOptions = "Windows has no Linux mount options"
)

var (
	seLinux      = ofBoth("seLinuxOptions", noSELinux)
	seccomp      = ofBoth("seccompProfile", "Windows has no seccomp")
	appArmor     = ofBoth("appArmorProfile", "Windows has no AppArmor")
	user         = ofBoth("runAsUser", "Windows has no numeric users; use windowsOptions.runAsUserName")
	group        = ofBoth("runAsGroup", noGroups)
	groups       = ofPod("supplementalGroups", noGroups, "")
	groupsPolicy = ofPod("supplementalGroupsPolicy", noGroups, "Merge")
	sysctls      = ofPod("sysctls", "Windows has no sysctls", "")
	capabilities = ofContainer("capabilities", "Windows has no Linux capabilities", "")
	privileged   = ofContainer("privileged", "Windows has no privileged containers; use windowsOptions.hostProcess", "false")
	escalation   = ofContainer("allowPrivilegeEscalation", "Windows has no no-new-privileges flag", "true")
	readOnlyRoot = ofContainer("readOnlyRootFilesystem", "a Windows container needs a writable root file system", "false")
	procMount    = ofContainer("procMount", "Windows has no /proc, and no masked or read-only paths", "Default")
	propagation  = Option{Container: "volumeMounts[].mountPropagation", Why: "Windows has no mount propagation", Harmless: "None"}
	recursiveRO  = Option{Container: "volumeMounts[].recursiveReadOnly", Why: "Windows has no recursive read-only mounts", Harmless: "Disabled"}
)

// LinuxOnlyOptions lists what has no effect in a Windows pod. It includes the
// options that the kubelet leaves out by itself, which never show in an [Edit].
func LinuxOnlyOptions() []Option {
	const noNamespaces = "Windows containers cannot share Linux namespaces"
	return []Option{
		seLinux, ofPod("seLinuxChangePolicy", noSELinux, ""), seccomp, appArmor,
		user, group, groups, groupsPolicy, ofPod("fsGroup", noGroups, ""), ofPod("fsGroupChangePolicy", noGroups, ""),
		sysctls, capabilities, privileged, escalation, readOnlyRoot, procMount, propagation, recursiveRO,
		{Pod: "hostPID", Why: noNamespaces, Harmless: "false"},
		{Pod: "hostIPC", Why: noNamespaces, Harmless: "false"},
		{Pod: "shareProcessNamespace", Why: noNamespaces, Harmless: "false"},
		{Pod: "hostUsers", Why: "Windows has no user namespaces", Harmless: "true", Refused: true},
	}
}
