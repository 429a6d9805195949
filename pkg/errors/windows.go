package errors

// Reasons that only Windows nodes give.
const (
	WindowsVersionMismatch  Reason = "WindowsVersionMismatch"
	LinuxImageOnWindows     Reason = "LinuxImageOnWindows"
	HostProcessMismatch     Reason = "HostProcessMismatch"
	GMSAUnavailable         Reason = "GMSAUnavailable"
	HostComputeServiceError Reason = "HostComputeServiceError"
	HostNetworkServiceError Reason = "HostNetworkServiceError"
)

var windowsEntries = []Entry{
	entry(WindowsVersionMismatch, ClassSpec,
		"The image is built on a Windows version that the node cannot run.",
		"Use the image's tag for the node's Windows version (such as ltsc2022), or select nodes by node.kubernetes.io/windows-build."),
	entry(LinuxImageOnWindows, ClassSpec,
		"The image is a Linux one, and the node runs Windows.",
		"Add the node selector kubernetes.io/os: linux, or use a Windows image."),
	entry(HostProcessMismatch, ClassSpec,
		"The pod mixes HostProcess containers with ordinary ones.",
		"Set securityContext.windowsOptions.hostProcess on the pod and on none of its containers, or split the pod in two."),
	entry(GMSAUnavailable, ClassNode,
		"Windows could not set up the container's group Managed Service Account (gMSA).",
		"Check the GMSACredentialSpec, that the node may retrieve the account's password, and the node's event log Microsoft-Windows-Containers-CCG/Admin."),
	entry(HostComputeServiceError, ClassTransient,
		"Windows' Host Compute Service (HCS) failed in a way that often passes by itself.",
		"If it lasts, read the node's event log Microsoft-Windows-Hyper-V-Compute-Admin, exclude containerd's directories from virus scans, and restart the node."),
	entry(HostNetworkServiceError, ClassTransient,
		"Windows' Host Network Service (HNS) could not set up the pod's network.",
		"If it lasts, check the CNI's pod on this node and its network in Get-HnsNetwork."),
}

// Pieces of patterns. Windows words its errors in the node's language, so each
// has its code beside it, which hcsshim prints in some places.
const (
	hcsCall       = `(?:\bhcs(?:shim)?::|ComputeSystem|failure in a Windows system call)`
	createProcess = `(?:System::|error during )CreateProcess\b.*`
	createSystem  = `(?:CreateComputeSystem|error during CreateContainer)\b.*`
	otherBuild    = `(?:container operating system does not match the host operating system|operating system of the container does not match|0xc0370101\b)`
	linuxLayer    = `ProcessBaseLayer\b.*(?:cannot find the (?:path|file) specified|\(0x3\))`
	badLogon      = `(?:user name or password is incorrect|no mapping between account names and security IDs|\(0x52e\)|\(0x534\))`
	// inSandbox is how the kubelet and containerd introduce a failure of the pause container.
	inSandbox = `(?:create pod sandbox|CreatePodSandbox|RunPodSandbox|failed to (?:start|create|get) sandbox).*`
)

// windowsRules are tried first on every OS, so each pattern needs words that only Windows uses.
var windowsRules = []rule{
	{
		reason:   SandboxImageUnusable,
		patterns: []string{inSandbox + otherBuild},
		cause:    "The node's sandbox (pause) image is built on a Windows version that the node cannot run. The pod's own images are not at fault.",
		fix:      "Set containerd's sandbox image to one that has a variant for the node's Windows build.",
	},
	{
		reason:   SandboxImageUnusable,
		patterns: []string{inSandbox + linuxLayer},
		cause:    "The node's sandbox (pause) image is not a Windows image. The pod's own images are not at fault.",
		fix:      "Set containerd's sandbox image to one that has a variant for the node's Windows build.",
	},
	{reason: WindowsVersionMismatch, patterns: []string{`a Windows version \S+-based image is incompatible with a \S+ host`}},
	{
		reason:   WindowsVersionMismatch,
		patterns: []string{otherBuild},
		cause:    "An image is built on a Windows version that the node cannot run.",
		possible: []string{"it is the container's image, if the container failed to start", "it is the node's pause image, if the sandbox did"},
	},
	{reason: LinuxImageOnWindows, patterns: []string{`image operating system "?linux"? cannot be used on this platform`}},
	{
		reason:   LinuxImageOnWindows,
		patterns: []string{linuxLayer},
		cause:    "The image's first layer is not a Windows base layer.",
		possible: []string{"it is a Linux image", "it was built FROM scratch"},
	},
	{
		reason: HostProcessMismatch,
		patterns: []string{`must have the HostProcess field set`, `if the pod sandbox is a job container`,
			`pod must not contain both HostProcess and non-HostProcess containers`},
	},
	{
		reason: GMSAUnavailable,
		patterns: []string{`container credential guard`, `ccg instance`, `failed to setup the external credentials`,
			hcsCall + `.*(?:credential ?spec|\bgmsa\b)`},
	},
	{
		reason:   RuntimeNotPermitted,
		patterns: []string{`failed to create user process token.*Access is denied`},
		cause:    "containerd may not log on the HostProcess container's user.",
		fix:      "Run the containerd service as LocalSystem.",
	},
	{
		reason:   UnknownUser,
		patterns: []string{hcsCall + `.*` + badLogon, `failed to create user process token.*` + badLogon},
		cause:    "Windows could not log on the container's user.",
		possible: []string{"the image has no user named as in runAsUserName", "the pod's runAsUserName also applies to the pause image, which lacks that user",
			"it is a domain account, which needs a gMSA instead"},
		fix: "Set securityContext.windowsOptions.runAsUserName on the container, to ContainerUser or a user of its image.",
	},
	{
		reason: CommandNotFound,
		patterns: []string{`failed to get application name from commandline`,
			createProcess + `(?:cannot find the (?:file|path) specified|\(0x[23]\))`},
		cause:    "Windows did not find the container's command.",
		possible: []string{"the image does not have it, or not on PATH", "it is a Linux path, such as /bin/sh", "it is PowerShell, which Nano Server lacks"},
	},
	{
		reason:   CommandNotExecutable,
		patterns: []string{createProcess + `(?:is not a valid Win32 application|\(0xc1\))`},
		cause:    "The container's command is not a Windows program.",
		fix:      "Run a script through its interpreter, as in: powershell -File script.ps1.",
	},
	{
		reason:   InvalidWorkingDir,
		patterns: []string{createProcess + `(?:directory name is invalid|\(0x10b\))`},
		cause:    "The container's working directory does not exist, or is not a directory.",
		fix:      "Correct workingDir, or create the directory in the image.",
	},
	{
		reason:   InvalidEnvironment,
		patterns: []string{createProcess + `(?:parameter is incorrect|\(0x57\))`},
		cause:    "Windows refused the container's command line or environment.",
		possible: []string{"a variable holds a NUL byte, as binary data from a Secret does", "a variable or the command line is longer than 32,767 characters"},
		fix:      "Mount binary or large values as files.",
	},
	{
		reason:   InvalidMount,
		patterns: []string{`destination path can ?not be C drive`},
		cause:    "A volume is mounted over the container's whole C: drive.",
		fix:      "Give the volume a mountPath below C:, or another drive letter.",
	},
	{
		reason:   InvalidMount,
		class:    ClassTransient,
		patterns: []string{createSystem + `(?:directory name is invalid|\(0x10b\))`},
		cause:    "Windows could not mount one of the container's volumes.",
		possible: []string{"a file is mounted where Windows needs a directory", "a volume's path on the node is missing or not ready"},
		fix:      "Check the volumes' paths on the node, and mount directories instead of single files.",
	},
	{
		reason:   UnsupportedOnWindows,
		patterns: []string{`unsupported to setup netns within userns on windows`},
		cause:    "The pod asks for a user namespace, which Windows does not have.",
		fix:      "Remove hostUsers, or schedule the pod on a Linux node.",
	},
	{
		reason: HostNetworkServiceError,
		patterns: []string{`\bhcn\w+ failed in Win32`, `\bhnsCall failed`, `\bHNS failed with error`,
			`requested operation for attach namespace failed`},
	},
	{
		reason:   NodeDiskFull,
		patterns: []string{`There is not enough space on the disk`},
		cause:    "The node's disk is full.",
		fix:      "Free space on the drive of containerd's root directory.",
	},
	{
		reason:   NodeOutOfMemory,
		patterns: []string{`The paging file is too small`, hcsCall + `.*(?:Not enough memory resources|Insufficient system resources)`},
	},
	{
		reason: HostComputeServiceError,
		patterns: []string{
			`hcsshim: timeout waiting for notification`, `lost communication with compute service`,
			hcsCall + `.*(?:device is not ready|being used by another process|timeout period expired|RPC server is unavailable|\(0x(?:15|20|5b4)\))`,
			// Invalid state, unexpected exit, connection timeout and closed, not found, already exists, already stopped.
			hcsCall + `.*(?:exited unexpectedly|not valid in the current state|specified identifier (?:does not exist|already exists)|0xc03701(?:0[569aef]|10)\b)`,
		},
	},
	{
		reason:   HostComputeServiceError,
		patterns: []string{createSystem + `(?:Access is denied|\(0x5\))`},
		cause:    "Windows denied the Host Compute Service access to the container's files.",
		possible: []string{"another program, such as a virus scanner, holds them", "a volume's share refuses the node's credentials"},
	},
}
