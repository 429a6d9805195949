package errors

// Reasons about seccomp, AppArmor, SELinux and user namespaces.
const (
	SeccompProfileNotFound    Reason = "SeccompProfileNotFound"
	InvalidSeccompProfile     Reason = "InvalidSeccompProfile"
	SeccompUnavailable        Reason = "SeccompUnavailable"
	AppArmorProfileNotFound   Reason = "AppArmorProfileNotFound"
	AppArmorUnavailable       Reason = "AppArmorUnavailable"
	InvalidSELinuxLabel       Reason = "InvalidSELinuxLabel"
	UserNamespacesUnavailable Reason = "UserNamespacesUnavailable"
)

func securityRecords() []record {
	return []record{
		{
			reason: SeccompProfileNotFound, class: ClassNode, stages: atSandbox | atCreate | atStart, systems: onLinux,
			meaning: "A Localhost seccomp profile is not on the node.",
			fix:     "Install the profile on the node, or correct seccompProfile.localhostProfile.",
			rules: []rule{{
				tier:     tierNode,
				patterns: []string{`(?:cannot|failed to|unable to) load (?:local )?seccomp profile "([^"]*)".*` + notFound},
				cause:    "The seccomp profile {} is not on this node.",
			}},
		},
		{
			reason: InvalidSeccompProfile, class: ClassNode, stages: atSandbox | atCreate | atStart, systems: onLinux,
			meaning: "A Localhost seccomp profile cannot be parsed or applied.",
			fix:     "Correct the profile on the node.",
			rules: []rule{{
				tier:     tierNode,
				patterns: []string{`(?:decoding|cannot load) seccomp profile`, `is not a valid (?:action|operator|arch) for seccomp`, `invalid seccomp (?:action|operator|architecture)`},
			}},
		},
		{
			reason: SeccompUnavailable, class: ClassNode, stages: atSandbox | atCreate | atStart, systems: onLinux,
			meaning: "The node's kernel or runtime cannot load seccomp filters.",
			fix:     "Use a kernel and a runtime built with seccomp.",
			rules: []rule{{
				tier:     tierNode,
				patterns: []string{`seccomp.*errno 524`},
				cause:    "The kernel has no room for another seccomp filter: net.core.bpf_jit_limit is used up, which a leak in some kernels causes.",
				fix:      "Raise net.core.bpf_jit_limit on the node, and upgrade its kernel.",
			}, {
				tier:     tierNode,
				patterns: []string{`seccomp (?:is )?not (?:supported|enabled)`, `error loading seccomp filter.*(?:invalid argument|function not implemented)`},
			}},
		},
		{
			reason: AppArmorProfileNotFound, class: ClassNode, stages: atSandbox | atCreate | atStart, systems: onLinux,
			meaning: "An AppArmor profile is not loaded on the node.",
			fix:     "Load it with apparmor_parser, or correct appArmorProfile.localhostProfile.",
			rules: []rule{{
				tier:     tierNode,
				patterns: []string{`apparmor profile not found:? "?([^\s":]+)`},
				cause:    "The AppArmor profile {} is not loaded on this node.",
			}, {
				tier:     tierNode,
				patterns: []string{`(?:apparmor failed to apply profile|apply apparmor profile|attr/apparmor/exec).*` + notFound},
			}},
		},
		{
			reason: AppArmorUnavailable, class: ClassNode, stages: atSandbox | atCreate | atStart, systems: onLinux,
			meaning: "The pod needs AppArmor, which is off or incomplete on the node.",
			fix:     "Enable AppArmor and install apparmor_parser on the node, or remove appArmorProfile.",
			rules: []rule{{
				tier:     tierNodeStep,
				patterns: []string{`apparmor is not supported`, `apparmor_parser.*(?:not found|` + notFound + `)`, `apparmor: config provided but apparmor not supported`},
			}, {
				tier:     tierNode,
				patterns: []string{`apparmor failed to apply profile`, `unable to apply apparmor profile`},
				cause:    "The runtime could not apply the container's AppArmor profile.",
			}},
		},
		{
			reason: InvalidSELinuxLabel, class: ClassNode, stages: atSandbox | atCreate | atStart, systems: onLinux,
			meaning: "The node's SELinux policy refuses the container's label.",
			fix:     "Correct seLinuxOptions, or install the policy that defines the label (container-selinux for the default one).",
			rules: []rule{{
				tier: tierNode,
				patterns: []string{`attr/(?:keycreate|exec|sockcreate|fscreate)\S*: (?:invalid argument|permission denied)`, `selinux label is specified in config, but selinux is disabled`,
					`failed to init selinux options`, `relabel "[^"]*" with "[^"]*" failed.*: (?:invalid argument|permission denied|operation not (?:permitted|supported))`, `the format of 'level' .* is not correct`},
			}},
		},
		{
			reason: UserNamespacesUnavailable, class: ClassNode, stages: atSandbox | atCreate | atStart, systems: onLinux,
			meaning: "The pod sets hostUsers: false, which the node's kernel, file systems or runtime cannot serve.",
			fix:     "Use Linux 6.3, containerd 2.0 and runc 1.2 or later with user.max_user_namespaces above 0, or remove hostUsers: false.",
			rules: []rule{{
				tier: tierNode,
				patterns: []string{`(?:does not|doesn't) support user namespaces`, `user namespaces? (?:is |are )?(?:not|aren't) (?:supported|enabled)`, `failed to start noop process for unshare`,
					`failed to set MOUNT_ATTR_IDMAP`, `(?:does not|doesn't) support idmap mounts`, `mount_setattr.*: (?:invalid argument|function not implemented)`},
			}},
		},
	}
}
