package errors

// infrastructureRules come before those about the container's process: they
// hold the same words ("not found", "exec format error") about the node's own
// programs.
var infrastructureRules = []rule{
	{
		reason:   SandboxImageUnusable,
		patterns: []string{`failed to get sandbox image "([^"]*)".*no match for platform`},
		cause:    "The node's sandbox (pause) image {} is not built for the node's platform.",
	},
	{
		reason:   SandboxImagePullFailed,
		patterns: []string{`failed to get sandbox image "([^"]*)"`, `failed pulling image "([^"]*pause[^"]*)"`},
		cause:    "The node could not pull its sandbox (pause) image {}. The pod's own images are not at fault.",
	},
	{
		reason:   WrongArchitecture,
		patterns: []string{`no match for platform in manifest`, `no matching manifest for \S+ in the manifest list`, `no image found in (?:manifest list|image index) for architecture`},
		cause:    "The image has no variant for the node's platform.",
	},
	{
		reason: RuntimeBinaryNotFound,
		patterns: []string{
			`binary not installed "([^"]*)"`,
			`(?:start shim|unable to retrieve OCI runtime error \(.*\)|runtime path): exec: "([^"]*)": (?:executable file not found|stat )`,
			`(?:start shim|unable to retrieve OCI runtime error \(.*\)): .*?fork/exec (\S+): (?:` + notFound + `|permission denied|exec format error)`,
			`invalid custom binary path: stat (\S+): `,
			`exec: "((?:\S*/)?(?:containerd-shim[\w-]*))": executable file not found`,
		},
		cause: "The runtime program {} is missing on this node, or cannot run.",
	},
	{
		reason:   RuntimeBinaryNotFound,
		patterns: []string{`failed to resolve runtime path`, `invalid runtime name`},
	},
	{
		reason:   RuntimeBinaryNotFound,
		patterns: []string{`(\S+) did not terminate successfully: exit status 12[67]\b`},
		cause:    "The runtime program {} cannot run on this node.",
		possible: []string{"a shared library that it needs is missing or too old", "it is a wrapper whose target is missing"},
		fix:      "Run it with --version on the node to see what it lacks.",
	},
	{
		reason:   CNIPluginNotFound,
		patterns: []string{`failed to find plugin "([^"]*)" in path`, `network for sandbox.*fork/exec (\S+): (?:` + notFound + `|permission denied|exec format error)`},
		cause:    "The CNI plugin {} is missing on this node, or cannot run.",
	},
	{
		reason: IPAddressesExhausted,
		patterns: []string{`no IP addresses available`, `failed to assign an IP address`, `no (?:more )?(?:free|available) (?:IP|IPv[46] )?(?:s|addresses)\b`,
			`no IPs? (?:currently )?available`, `range is full`, `(?:IP|address) pool (?:is )?exhausted`, `assigned 0 out of \d+ requested IPv[46] addresses`},
	},
	{
		reason:   InvalidCNIConfig,
		patterns: []string{`incompatible CNI versions`, `unsupported CNI result version`, `already has an IP address different from`},
	},
	{
		reason:   ProcessLimitReached,
		patterns: []string{`(?:fork/exec \S+|fork|clone|pthread_create failed|unable to spawn stage-\d): resource temporarily unavailable`, `failed to create new OS thread`},
	},
	{
		reason: PodNetworkNotReady,
		patterns: []string{`failed to (?:setup|set up|destroy) network for sandbox`, `failed to create pod network sandbox`, `network ?plugin \w+ failed to set up pod`,
			`cni plugin not initialized`, `cni config uninitialized`, `NetworkPluginNotReady`, `plugin type="[^"]*".* failed \(add\)`, `failed to find network info for sandbox`},
	},
	{
		reason:   AppArmorUnavailable,
		patterns: []string{`apparmor is not supported`, `apparmor_parser.*(?:not found|` + notFound + `)`, `apparmor: config provided but apparmor not supported`},
	},
	{
		reason:   RuntimeHookFailed,
		patterns: []string{`error running (?:\w+ )?hook`, `running (?:prestart )?hook #?\d+`, `error executing hook`, `nvidia-container-cli[\w.]*: `, `NRI (?:\w+ ){1,3}failed`, `failed to get NRI adjustment`},
	},
	{
		reason:   SandboxImageUnusable,
		patterns: []string{`sandbox.*exec:? "?/pause"?: `, `invalid empty entrypoint and cmd in image config`},
	},
}

var nodeRules = []rule{
	{
		reason:   SeccompProfileNotFound,
		patterns: []string{`(?:cannot|failed to|unable to) load (?:local )?seccomp profile "([^"]*)".*` + notFound},
		cause:    "The seccomp profile {} is not on this node.",
	},
	{
		reason:   InvalidSeccompProfile,
		patterns: []string{`(?:decoding|cannot load) seccomp profile`, `is not a valid (?:action|operator|arch) for seccomp`, `invalid seccomp (?:action|operator|architecture)`},
	},
	{
		reason:   SeccompUnavailable,
		patterns: []string{`seccomp.*errno 524`},
		cause:    "The kernel has no room for another seccomp filter: net.core.bpf_jit_limit is used up, which a leak in some kernels causes.",
		fix:      "Raise net.core.bpf_jit_limit on the node, and upgrade its kernel.",
	},
	{
		reason:   SeccompUnavailable,
		patterns: []string{`seccomp (?:is )?not (?:supported|enabled)`, `error loading seccomp filter.*(?:invalid argument|function not implemented)`},
	},
	{
		reason:   AppArmorProfileNotFound,
		patterns: []string{`apparmor profile not found:? "?([^\s":]+)`},
		cause:    "The AppArmor profile {} is not loaded on this node.",
	},
	{
		reason:   AppArmorProfileNotFound,
		patterns: []string{`(?:apparmor failed to apply profile|apply apparmor profile|attr/apparmor/exec).*` + notFound},
	},
	{
		reason:   AppArmorUnavailable,
		patterns: []string{`apparmor failed to apply profile`, `unable to apply apparmor profile`},
		cause:    "The runtime could not apply the container's AppArmor profile.",
	},
	{
		reason: InvalidSELinuxLabel,
		patterns: []string{`attr/(?:keycreate|exec|sockcreate|fscreate)\S*: (?:invalid argument|permission denied)`, `selinux label is specified in config, but selinux is disabled`,
			`failed to init selinux options`, `relabel "[^"]*" with "[^"]*" failed`, `the format of 'level' .* is not correct`},
	},
	{
		reason:   RuntimeHandlerNotFound,
		patterns: []string{`no runtime for "([^"]*)" is configured`, `failed to find runtime handler (\S+)`, `RuntimeHandler "([^"]*)" not supported`},
		cause:    `The runtime handler "{}" is not configured on this node.`,
	},
	{
		reason:   RuntimeTooOld,
		patterns: []string{`(?:create failed|crun): unknown version specified`, `runtime handler does not support recursive read-only mounts`},
	},
	{
		reason:   CDIDeviceNotFound,
		patterns: []string{`unresolvable CDI devices ([^\s:"]+(?:, [^\s:"]+)*)`},
		cause:    "No CDI specification on this node describes {}.",
	},
	{
		reason:   CDIDeviceNotFound,
		patterns: []string{`CDI device injection failed`},
		cause:    "A CDI device of the container could not be added to it.",
	},
	{
		reason:   DeviceNotFound,
		patterns: []string{`not a device node`, `error gathering device information`, `spec: l?stat /dev/\S+: ` + notFound},
	},
	{
		reason:   MountPropagationUnavailable,
		patterns: []string{`is mounted on "?([^\s"]+)"? but it is not a shared (?:or slave )?mount`},
		cause:    "A volume asks for mountPropagation, but the node's mount {} is private.",
	},
	{
		reason: CgroupDriverMismatch,
		patterns: []string{`expected cgroupsPath to be of format "slice:prefix:name"`, `cgroup-parent for systemd cgroup should be a valid slice`, `invalid slice name`,
			`systemd not running on this host`, `create failed: systemd not supported`},
	},
	{
		reason: CgroupUnavailable,
		patterns: []string{`cgroup controller \S+ is not available`, "controller `\\w+` is not available", `cgroups?:? (?:cgroup )?mountpoint (?:does not exist|for \w+ not found)`, `cannot enter cgroupv2`,
			`setting cgroup config.*/(?:cpu|cpuset|memory|hugetlb|pids|io|blkio)\.[\w.]+: (?:` + notFound + `|permission denied)`,
			`mkdir /sys/fs/cgroup\S*: (?:read-only file system|permission denied)`, `bpf_prog_query\(BPF_CGROUP_DEVICE\) failed`,
			`cgroups in hybrid mode not supported`, `cgroup controller is missing`, `cannot use unified on cgroup v1`, `cgroup namespaces aren't enabled`},
	},
	{
		reason:   RlimitNotPermitted,
		patterns: []string{`(?:error setting rlimit|setrlimit).*: (?:operation not permitted|invalid argument)`},
	},
	{
		reason: UserNamespacesUnavailable,
		patterns: []string{`(?:does not|doesn't) support user namespaces`, `user namespaces? (?:is |are )?(?:not|aren't) (?:supported|enabled)`, `failed to start noop process for unshare`,
			`failed to set MOUNT_ATTR_IDMAP`, `(?:does not|doesn't) support idmap mounts`, `mount_setattr.*: (?:invalid argument|function not implemented)`},
	},
	{
		reason: RuntimeNotPermitted,
		patterns: []string{`unable to apply (?:caps|bounding set): operation not permitted`, `capset: operation not permitted`, `oom_score_adj\S*: permission denied`,
			`mounting "(?:proc|sysfs|cgroup)" to rootfs.*: operation not permitted`},
	},
	{
		reason:   DamagedImage,
		patterns: []string{`failed to (?:stat|get) parent.*snapshots/\d+/fs: ` + notFound, `(?:lstat|stat|open) \S*/snapshots/\d+/fs: ` + notFound},
		cause:    "A layer of the image is gone from the node's disk, though containerd still lists it.",
	},
}

// transientRules come last: their words also end more specific errors.
var transientRules = []rule{
	{
		reason:   ContainerNameReserved,
		patterns: []string{`failed to reserve (?:container|sandbox) name`, `name .* is reserved for`, `name is reserved`},
	},
	{
		reason:   NodeDiskFull,
		patterns: []string{`no space left on device`, `disk quota exceeded`},
		cause:    "The node has run out of room.",
		possible: []string{"a disk is out of space or inodes", "a kernel table is full: cgroups, mounts, namespaces, inotify watches or keyrings"},
	},
	{reason: TooManyOpenFiles, patterns: []string{`too many open files`}},
	{reason: ProcessLimitReached, patterns: []string{`resource temporarily unavailable`}},
	{reason: NodeOutOfMemory, patterns: []string{`cannot allocate memory`}},
	{
		reason: ImageContentMissing,
		patterns: []string{`content digest \S+ not found`, `parent snapshot \S+ does not exist`, `failed to (?:get|resolve) image.*not found`,
			`blob \S* ?(?:expected at \S+ )?not found`, `\bunknown blob\b`, `unexpected commit (?:digest|size)`},
	},
	{
		reason: SystemdUnavailable,
		patterns: []string{`(?:error creating|unable to start) (?:systemd )?unit`, `org\.freedesktop\.(?:systemd1|DBus)`, `timeout waiting for systemd`, `dbus: connection closed`,
			`sd-bus call`, `disconnected from message bus`,
			// Under cgroup v1 systemd prunes the empty groups that runc has just made.
			`(?:mkdir|open) /sys/fs/cgroup/\S+\.(?:slice|scope)(?:/cgroup\.procs)?: no such file or directory`},
	},
	{
		reason: SandboxGone,
		patterns: []string{`sandbox container \S+ is not running`, `failed to get sandbox container task`, `failed to find sandbox id`, `sandbox \S+ (?:is )?not (?:found|ready)`,
			`/proc/\d+/ns/\w+\S*: ` + notFound},
	},
	{
		reason: ContainerInitDied,
		patterns: []string{`cannot start a (?:stopped process|container that has stopped)`, `(?:get|getting the) final child's pid from pipe`, `container process is already dead`,
			`(?:read|write) init-p`, `procReady not received`, `error (?:reading from|writing to) (?:parent|sync)`, `(?:read from|write to) (?:sync socket|the init process)`,
			`can't copy bootstrap data to pipe`, `waiting for our first child to exit`, `cgroup\.procs\S*: no such process`, `signal: killed`},
		possible: []string{"resources.limits.memory is too small", "the node was short of memory or processes", "the pod was being stopped"},
	},
	{reason: RuntimeShimGone, patterns: []string{`ttrpc: closed`, `shim disconnected`, `dial unix \S*/s/\S+ connect: `, `failed to create TTRPC connection`}},
	{reason: RuntimeTimeout, patterns: []string{`deadline ?exceeded`, `context canceled`, `timed out connecting`}},
	{
		reason:   RuntimeCrashed,
		patterns: []string{`did not terminate successfully`, `unable to retrieve OCI runtime error`},
		possible: []string{"it was killed, or the node was short of memory", "it does not fit the node's libraries or containerd"},
	},
}
