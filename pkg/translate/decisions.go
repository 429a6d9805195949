package translate

type action int

const (
	// keep is also what happens to a field that this version does not know.
	keep action = iota
	drop
	// enter decides a message, or each message of a list, field by field.
	enter
)

type decision struct {
	action action
	option Option
}

func dropAs(option Option) decision { return decision{drop, option} }

// dropFor is for a field that no pod manifest sets directly.
func dropFor(why string) decision { return decision{drop, Option{Why: why}} }

const security = "linux.security_context."

// criDecisions is the policy for Windows containers, by a field's path in
// PodSandboxConfig or ContainerConfig. A test holds it complete.
var criDecisions = map[string]decision{
	"linux":                  {action: enter},
	"linux.cgroup_parent":    dropFor(noCgroups),
	"linux.overhead":         dropFor(noCgroups),
	"linux.resources":        dropFor(noCgroups + "; limits go in windows.resources"),
	"linux.sysctls":          dropAs(sysctls),
	"linux.security_context": {action: enter},

	// The runtime echoes these in the sandbox's status. Without them the kubelet
	// makes a new sandbox for a hostNetwork pod at every sync.
	security + "namespace_options":                {action: enter},
	security + "namespace_options.network":        {action: keep},
	security + "namespace_options.pid":            {action: keep},
	security + "namespace_options.ipc":            {action: keep},
	security + "namespace_options.target_id":      {action: keep},
	security + "namespace_options.userns_options": {action: keep},

	security + "selinux_options":            dropAs(seLinux),
	security + "seccomp":                    dropAs(seccomp),
	security + "seccomp_profile_path":       dropAs(seccomp),
	security + "apparmor":                   dropAs(appArmor),
	security + "apparmor_profile":           dropAs(appArmor),
	security + "capabilities":               dropAs(capabilities),
	security + "privileged":                 dropAs(privileged),
	security + "run_as_user":                dropAs(user),
	security + "run_as_username":            dropFor("Windows takes the user from windows.security_context"),
	security + "run_as_group":               dropAs(group),
	security + "supplemental_groups":        dropAs(groups),
	security + "supplemental_groups_policy": dropAs(groupsPolicy),
	security + "masked_paths":               dropAs(procMount),
	security + "readonly_paths":             dropAs(procMount),
	security + "no_new_privs":               dropAs(escalation),
	security + "readonly_rootfs":            dropAs(readOnlyRoot),

	"mounts":                     {action: enter},
	"mounts.container_path":      {action: keep},
	"mounts.host_path":           {action: keep},
	"mounts.readonly":            {action: keep},
	"mounts.image":               {action: keep},
	"mounts.image_sub_path":      {action: keep},
	"mounts.selinux_relabel":     dropFor(noSELinux),
	"mounts.propagation":         dropAs(propagation),
	"mounts.recursive_read_only": dropAs(recursiveRO),
	"mounts.uidMappings":         dropFor(noIDMaps),
	"mounts.gidMappings":         dropFor(noIDMaps),
	"mounts.mount_options":       dropFor(noOptions),

	"devices":                {action: enter},
	"devices.host_path":      {action: keep},
	"devices.container_path": dropFor("a Windows device has no path in the container, and containerd refuses one"),
	"devices.permissions":    dropFor("a Windows device has no cgroup permissions, and containerd refuses them"),
	"CDI_devices":            dropFor("containerd injects CDI devices on Linux only"),
}
