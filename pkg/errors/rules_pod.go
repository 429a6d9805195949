package errors

// Pieces of patterns. Go's runtimes quote with ", crun with ` and some logs with '.
const (
	quoted   = "[\"'`]([^\"'`]*)[\"'`]"
	notFound = `no such file or directory`
	// execFailed is what runc and crun print when execve itself fails.
	execFailed    = "(?:\\bexec |exec container process (?:\\(missing dynamic library\\?\\) )?`)([^\\s:`]*/[^:`]*)`?: "
	oldExecFailed = `exec user process caused:? "?`
)

var (
	formatCauses = []string{"it is built for another CPU architecture", "it is a script with no #! line, or with a byte order mark before it",
		"its layer is damaged on this node"}
	interpreterCauses = []string{"the image lacks the interpreter on its #! line", "it is a script with CRLF line ends",
		"it is linked against a C library that the image lacks (glibc against musl)"}
	permissionCauses = []string{"its mode, or that of a parent directory, shuts out the container's user", "it is a directory",
		"it is on a noexec mount", "it comes from a ConfigMap or Secret without defaultMode: 0755", "SELinux or AppArmor forbids it"}
	missingCommandCauses = []string{"the image does not have it, or not on PATH", "a whole command line or a flag is given as the command",
		"a volume hides it", "it is a dangling link"}
)

// processRules are about the container's own command, user and environment.
var processRules = []rule{
	{
		reason: CommandNotFound,
		patterns: []string{
			`exec: "(.*?)": (?:executable file not found|stat .*: (?:` + notFound + `|not a directory|too many levels of symbolic links|file name too long))`,
			"executable file `(.*?)` not found",
			`error finding executable "(.*?)" in PATH`,
		},
		cause:    `The command "{}" was not found in the container.`,
		possible: missingCommandCauses,
	},
	{
		reason:   CommandNotFound,
		patterns: []string{`executable file not found in \$PATH`, `executable path not specified`, `cannot find .. in \$PATH`},
		cause:    "The command was not found in the container.",
		possible: missingCommandCauses,
	},
	{
		reason: CommandNotExecutable,
		patterns: []string{
			`exec: "(.*?)": (?:stat .*: )?(?:permission denied|is a directory)`,
			execFailed + `permission denied`,
			"the path `(.*?)` (?:exists but it )?is not (?:executable|a regular file)",
		},
		cause:    `The command "{}" may not be executed.`,
		possible: permissionCauses,
	},
	{
		reason:   CommandNotExecutable,
		patterns: []string{`open executable: (?:permission denied|operation not permitted|is a directory)`, oldExecFailed + `permission denied`},
		cause:    "The command may not be executed.",
		possible: permissionCauses,
	},
	{
		reason:   CommandNotExecutable,
		patterns: []string{execFailed + `operation not permitted`, oldExecFailed + `operation not permitted`},
		cause:    "The kernel refused to execute the command.",
		possible: []string{"its file has capabilities (setcap) that the container drops", "SELinux or AppArmor forbids it under allowPrivilegeEscalation: false"},
		fix:      "Add the file's capabilities in securityContext.capabilities.add, or remove them from the file.",
	},
	{
		reason:   CommandBusy,
		patterns: []string{`text file busy`},
	},
	{
		reason:   WrongArchitecture,
		patterns: []string{execFailed + `(?:exec format error|accessing a corrupted shared library)`},
		cause:    "The kernel does not know how to run {}.",
		possible: formatCauses,
	},
	{
		reason:   WrongArchitecture,
		patterns: []string{`exec format error`, `cannot execute binary file`},
		cause:    "The kernel does not know how to run the command.",
		possible: formatCauses,
	},
	{
		reason:   InterpreterNotFound,
		patterns: []string{execFailed + `(?:` + notFound + `|not a directory|too many levels of symbolic links)`},
		cause:    "{} exists, but something that it needs to run does not.",
		possible: interpreterCauses,
	},
	{
		reason:   InterpreterNotFound,
		patterns: []string{oldExecFailed + notFound, `bad interpreter`, `cannot execute: required file not found`},
		cause:    "The command exists, but something that it needs to run does not.",
		possible: interpreterCauses,
	},
	{
		reason:   InvalidEnvironment,
		patterns: []string{`argument list too long`},
		cause:    "The environment and arguments are too large for the kernel.",
		possible: []string{"one variable or argument is over 128 KiB", "all together are too large, as with enableServiceLinks among thousands of Services"},
		fix:      "Mount large values as files, or set enableServiceLinks: false.",
	},
	{
		reason:   InvalidEnvironment,
		patterns: []string{`invalid environment variable "([\w.-]+)": value contains nul`},
		cause:    "The environment variable {} holds a NUL byte.",
	},
	{
		reason:   InvalidEnvironment,
		patterns: []string{`invalid environment variable`, `setenv: invalid argument`, `\bputenv\b`},
		cause:    "An environment variable cannot be set.",
		possible: []string{"its value holds a NUL byte, as binary data from a Secret does", "its name is empty"},
	},
	{
		reason:   NoCommand,
		patterns: []string{`no command specified`, `args must not be empty`},
	},
	{
		reason:   UnknownUser,
		patterns: []string{`user group "([^"]*)" is specified without user`},
		cause:    "runAsGroup is {}, but no user is given with it.",
		fix:      "Set securityContext.runAsUser beside runAsGroup.",
	},
	{
		reason:   UnknownUser,
		patterns: []string{`unable to find (?:user|group) "?([^\s:"]+)"?: no matching entries`},
		cause:    `The image has no user or group named "{}".`,
	},
	{
		reason: UnknownUser,
		patterns: []string{`no (?:users|groups) found`, `no matching entries in (?:passwd|group) file`, `invalid USER value`,
			`(?:create containerd container|mount callback failed).*(?:open|openat|stat) \S*\betc(?:/passwd|/group)?: (?:file does not exist|` + notFound + `)`},
		cause:    "The user or group that the container is to run as was not found in the image.",
		possible: []string{"the image's USER is not in its /etc/passwd or /etc/group", "the image's layers are damaged on this node"},
	},
	{
		reason: UnknownUser,
		patterns: []string{`cannot set [ug]id to unmapped user`, `cannot be mapped to a host ID`,
			`(?:setuid|setgid|setresuid|setresgid|setgroups)(?: to \S+)?: invalid argument`, `setup user: invalid argument`},
		cause:    "The kernel refused the container's user or group id.",
		possible: []string{"with hostUsers: false, runAsUser, runAsGroup or a supplemental group is outside the pod's range, usually 0 to 65535"},
		fix:      "Use ids inside that range.",
	},
	{
		reason: InvalidWorkingDir,
		patterns: []string{
			`chdir to cwd \("(.*?)"\) set in config.json failed`,
			`container init(?: caused)?:? "?mkdir ([^:]+): (?:not a directory|file exists|read-only file system|permission denied)`,
			"chdir to `(.*?)`", `cwd "?([^\s"]+)"? must be an absolute path`,
		},
		cause:    "The working directory {} cannot be used.",
		possible: []string{"it is a file, or lies below one", "the container's user may not enter it", "it does not exist and lies in a read-only volume"},
	},
	{
		reason:   InvalidWorkingDir,
		patterns: []string{`\bchdir: (?:not a directory|permission denied|` + notFound + `)`, `cwd must be an absolute path`, `current working directory is (?:outside|not absolute)`},
		cause:    "The working directory cannot be used.",
		possible: []string{"it is not an absolute path to a directory", "the container's user may not enter it"},
	},
	{
		reason: MemoryLimitTooLow,
		class:  ClassTransient,
		patterns: []string{`container init was OOM-killed`, `memory limit (?:could be |is )?too low`, `unable to set memory limit to`, `minimum memory limit allowed`,
			`memory\.(?:limit_in_bytes|max)\S*: device or resource busy`, `(?:read|write) init-p: (?:connection reset by peer|broken pipe)`},
		cause:    "The container's first process was killed or starved while the runtime set it up.",
		possible: []string{"resources.limits.memory is too small, as 128m is when 128Mi was meant", "the pod or the node was short of memory at that moment"},
	},
	{
		reason:   InvalidCPULimit,
		class:    ClassTransient,
		patterns: []string{`cpu\.(?:cfs_quota_us|cfs_period_us|max)\S*: (?:invalid argument|numerical result out of range)`},
		cause:    "The kernel refused the container's CPU quota.",
		possible: []string{"resources.limits.cpu is above the quota of a parent cgroup, or out of range", "the pod's cgroup was being resized"},
	},
}

const sysctlKey = "(?:sysctl (?:key )?\"?|/proc/sys/)([\\w./-]+)"

var sysctlRules = []rule{
	{
		reason: SysctlNotNamespaced,
		patterns: []string{`sysctl "([^"]+)" (?:is )?not (?:allowed|in a separate kernel namespace)`,
			"the sysctl `([^`]+)` (?:requires a new|is not namespaced|conflicts)"},
		cause: "The sysctl {} cannot be set for this pod alone.",
	},
	{
		reason:   UnknownSysctl,
		class:    ClassNode,
		patterns: []string{`(?:sysctl|/proc/sys/)[^:]*(ip_unprivileged_port_start|ping_group_range).*: (?:` + notFound + `|permission denied|read-only file system)`},
		cause:    "The node does not let the runtime set the sysctl {}.",
		possible: []string{"containerd sets it for every pod, and the kernel is too old or the node is itself a container", "the pod sets it on such a node"},
		fix:      "Upgrade the kernel, or turn off enable_unprivileged_ports and enable_unprivileged_icmp in containerd's configuration.",
	},
	{
		reason:   InvalidSysctl,
		class:    ClassTransient,
		patterns: []string{`(?:sysctl|/proc/sys/)[^:]*(ip_unprivileged_port_start|ip_local_port_range|frag_(?:low|high)_thresh).*: invalid argument`},
		cause:    "The kernel refused the value of the sysctl {}.",
		possible: []string{"the value is malformed or out of range", "it depends on another sysctl, and the runtime writes them in random order"},
	},
	{
		reason:   InvalidSysctl,
		patterns: []string{sysctlKey + `.*: (?:invalid argument|numerical result out of range)`, `write sysctl ([\w./-]+) = .*: ` + notFound, `write /proc/sys/(\S+): ` + notFound},
		cause:    "The kernel refused the value of the sysctl {}.",
	},
	{
		reason:   UnknownSysctl,
		patterns: []string{sysctlKey + `.*: ` + notFound},
		cause:    "The pod's namespaces have no sysctl {}.",
		possible: []string{"the name is misspelt", "the kernel is too old, or lacks the module", "it exists only for the whole node"},
	},
	{
		reason:   SysctlNotNamespaced,
		patterns: []string{sysctlKey + `.*: (?:permission denied|operation not permitted|read-only file system)`},
		cause:    "The runtime may not write the sysctl {}.",
		possible: []string{"it is read-only outside the node's own namespace", "the pod or the node runs in a user namespace"},
	},
}

// mountFailed starts runc's texts about one mount, and captures its destination.
const mountFailed = `mounting .*? to rootfs (?:\S+ )?at ` + quoted

var mountRules = []rule{
	{
		reason:   InvalidMount,
		patterns: []string{quoted + ` cannot be mounted because it is (?:inside /proc|not of type proc)`},
		cause:    "A volume is to be mounted under /proc, which the runtime forbids.",
		fix:      "Choose a mountPath outside /proc.",
	},
	{
		reason:   InvalidMount,
		patterns: []string{mountFailed + `.*(?:not a directory|is a directory|file exists)`, "(?:mount `[^`]*` to|mkdir|open|openat2?|creat(?:e|ing)(?: file| directory)?) `([^`]*)`.*: (?:not|is) a directory"},
		cause:    "A volume cannot be mounted at {}.",
		possible: []string{"a directory is mounted on a file, or a file on a directory", "subPath names a key that the volume lacks, so the kubelet made a directory"},
	},
	{
		reason:   InvalidMount,
		patterns: []string{mountFailed + `.*read-only file system`, "(?:mkdir|open|openat2?|creat(?:e|ing)(?: file| directory)?) `([^`]*)`.*: read-only file system"},
		cause:    "The mount point {} cannot be created.",
		possible: []string{"it lies inside a read-only volume", "the node's disk has been remounted read-only"},
		fix:      "Mount the inner volume elsewhere, or make the outer one writable.",
	},
	{
		reason:   VolumeUnreachable,
		patterns: []string{`transport endpoint is not connected`, `stale (?:NFS )?file handle`, `failed to stat .*: (?:host is down|input/output error)`},
	},
	{
		reason:   MountSourceMissing,
		patterns: []string{mountFailed + `.*` + notFound, "(?:mount `[^`]*` to|cannot stat|error stat'ing file) `([^`]*)`.*: " + notFound},
		cause:    "A path was missing while the volume at {} was mounted.",
		possible: []string{"a ConfigMap or Secret behind a subPath was updated at that moment", "the volume's path on the node was removed"},
	},
	{
		reason:   MountSourceMissing,
		patterns: []string{`(?:failed to resolve symlink|failed to fulfil mount request).*: ` + notFound},
		cause:    "A volume's or device's path on the node is missing, or is a link to nothing.",
		fix:      "Let the container restart. If this lasts, correct the hostPath, or mount the whole volume instead of a subPath.",
	},
	{
		reason:   InvalidMount,
		class:    ClassNode,
		patterns: []string{`failed to mkdir "([^"]*)": .*(?:read-only file system|not a directory|permission denied|operation not permitted)`, `failed to stat "([^"]*)": .*not a directory`},
		cause:    "The hostPath {} does not exist on this node and cannot be created.",
		fix:      "Correct the hostPath, or create it on the node.",
	},
}
