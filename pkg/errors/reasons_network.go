package errors

// Reasons about the pod's network.
const (
	CNIPluginNotFound    Reason = "CNIPluginNotFound"
	IPAddressesExhausted Reason = "IPAddressesExhausted"
	InvalidCNIConfig     Reason = "InvalidCNIConfig"
	PodNetworkNotReady   Reason = "PodNetworkNotReady"
)

func networkRecords() []record {
	return []record{
		{
			reason: CNIPluginNotFound, class: ClassNode, stages: atSandbox, systems: onLinux | onWindows,
			meaning: "A plugin that the node's CNI configuration names is not installed.",
			fix:     "Install the plugin in the node's CNI directory, or check the network add-on's pod on this node.",
			rules: []rule{{
				tier:     tierNodeProgram,
				patterns: []string{`failed to find plugin "([^"]*)" in path`, `network for sandbox.*fork/exec (\S+): (?:` + notFound + `|permission denied|exec format error)`},
				cause:    "The CNI plugin {} is missing on this node, or cannot run.",
			}},
		},
		{
			reason: IPAddressesExhausted, class: ClassTransient, stages: atSandbox, systems: onLinux | onWindows,
			meaning: "The network plugin has no free address for the pod.",
			fix:     "If this lasts, enlarge the node's pod range or release leaked addresses.",
			rules: []rule{{
				tier: tierNodeProgram,
				patterns: []string{`no IP addresses available`, `failed to assign an IP address`, `no (?:more )?(?:free|available) (?:IP|IPv[46] )?(?:s|addresses)\b`,
					`no IPs? (?:currently )?available`, `range is full`, `(?:IP|address) pool (?:is )?exhausted`, `assigned 0 out of \d+ requested IPv[46] addresses`},
			}},
		},
		{
			reason: InvalidCNIConfig, class: ClassNode, stages: atSandbox, systems: onLinux | onWindows,
			meaning: "The node's CNI configuration does not fit its plugins or its bridge.",
			fix:     "Correct the files in /etc/cni/net.d, and remove what an earlier network add-on left.",
			rules: []rule{{
				tier:     tierNodeProgram,
				patterns: []string{`incompatible CNI versions`, `unsupported CNI result version`, `already has an IP address different from`},
			}},
		},
		{
			reason: PodNetworkNotReady, class: ClassTransient, stages: atSandbox, systems: onLinux | onWindows,
			meaning: "The network plugin could not set up the pod's network.",
			fix:     "If this lasts, check the network add-on's pod on this node.",
			rules: []rule{{
				tier: tierNodeStep,
				patterns: []string{`failed to (?:setup|set up|destroy) network for sandbox`, `failed to create pod network sandbox`, `network ?plugin \w+ failed to set up pod`,
					`cni plugin not initialized`, `cni config uninitialized`, `NetworkPluginNotReady`, `plugin type="[^"]*".* failed \(add\)`, `failed to find network info for sandbox`},
			}},
		},
	}
}
