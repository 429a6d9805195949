package errors

import (
	"slices"
	"strings"
)

// Entry is what a reason means in general, as opposed to in one failure.
type Entry struct {
	Reason Reason `json:"reason"`
	// Class is the usual one. Evidence may give a failure another.
	Class   Class  `json:"class"`
	Meaning string `json:"meaning"`
	Fix     string `json:"fix"`
	// Advisory reasons only add a message: the container keeps its own reason.
	Advisory bool `json:"advisory,omitempty"`
}

// Catalogue lists every reason.
func Catalogue() []Entry {
	return slices.Concat(specEntries, advisoryEntries, nodeEntries, transientEntries, windowsEntries)
}

// Lookup finds a reason's entry, in any letter case.
func Lookup(reason Reason) (Entry, bool) {
	for _, entry := range Catalogue() {
		if strings.EqualFold(string(entry.Reason), string(reason)) {
			return entry, true
		}
	}
	return Entry{}, false
}

func entry(reason Reason, class Class, meaning, fix string) Entry {
	return Entry{Reason: reason, Class: class, Meaning: meaning, Fix: fix}
}

func advisory(reason Reason, meaning, fix string) Entry {
	return Entry{Reason: reason, Class: ClassSpec, Meaning: meaning, Fix: fix, Advisory: true}
}

var specEntries = []Entry{
	entry(InvalidSysctl, ClassSpec,
		"The node's kernel refuses a sysctl's value, alone or together with another of the pod's.",
		"Correct the value in securityContext.sysctls."),
	entry(UnknownSysctl, ClassSpec,
		"The node's kernel has no sysctl of that name.",
		"Correct the name in securityContext.sysctls, or run the pod on a kernel that has it."),
	entry(SysctlNotNamespaced, ClassSpec,
		"The sysctl can only be set for the whole node, or the pod shares the node's namespace for it.",
		"Remove it from securityContext.sysctls and set it on the node, or turn off hostNetwork or hostIPC."),
	entry(CommandNotFound, ClassSpec,
		"The container's command does not exist: it is not on PATH, is a whole command line or a flag, is a dangling link, or is hidden by a volume.",
		"Correct command, or add the program to the image."),
	entry(CommandNotExecutable, ClassSpec,
		"The command exists, but the container's user may not run it: its mode or a parent's forbids it, it is a directory, or its mount is noexec.",
		"Make the file executable for the container's user: chmod in the image, or defaultMode on a ConfigMap or Secret."),
	entry(WrongArchitecture, ClassSpec,
		"The image, the command or its interpreter is built for another CPU or operating system than the node's.",
		"Use an image built for the node's platform, or select nodes by kubernetes.io/arch and kubernetes.io/os."),
	entry(InterpreterNotFound, ClassSpec,
		"The command exists, but the image lacks its #! interpreter or the loader of its C library.",
		"Install the interpreter in the image, or build the program for the image's C library."),
	entry(InvalidScript, ClassSpec,
		"The kernel cannot run the script: it has CRLF line ends, a byte order mark or no #! line.",
		"Save the script with LF line ends, without a byte order mark, and with #! as its first two bytes."),
	entry(NoCommand, ClassSpec,
		"Neither the container nor its image says what to run.",
		"Set command on the container, or ENTRYPOINT or CMD in the image."),
	entry(UnknownUser, ClassSpec,
		"The user or group that the container is to run as is not in the image, or a group is given without a user.",
		"Set a numeric securityContext.runAsUser, or add the user to the image."),
	entry(InvalidWorkingDir, ClassSpec,
		"The working directory is a file, cannot be created, or is closed to the container's user.",
		"Set workingDir to a directory that the container's user may enter."),
	entry(InvalidEnvironment, ClassSpec,
		"An environment variable holds a NUL byte, or the environment and arguments are too large for the kernel.",
		"Mount binary or large values as files instead."),
	entry(MemoryLimitTooLow, ClassSpec,
		"The memory limit is too small to start a process. Often the suffix m, which means thousandths of a byte, stands for Mi.",
		"Raise resources.limits.memory, and write mebibytes as Mi."),
	entry(InvalidCPULimit, ClassSpec,
		"The kernel refuses the CPU limit: it is out of range, or above that of a parent cgroup.",
		"Lower resources.limits.cpu."),
	entry(InvalidMount, ClassSpec,
		"A volume cannot go where mountPath says: a directory on a file or the reverse, inside a read-only mount, or under /proc.",
		"Change mountPath, or mount a single file with subPath."),
	entry(UnsupportedOnWindows, ClassSpec,
		"The pod asks for something that a Windows node cannot give.",
		"Remove the Linux-only options, and set spec.os.name to windows so that admission policies add none."),
}

var advisoryEntries = []Entry{
	advisory(PermissionDenied,
		"The program complained about a file whose owner and mode do shut out the container's user.",
		"Set securityContext.runAsUser to the file's owner, or mount a volume there."),
	advisory(ReadOnlyFilesystem,
		"The program tried to write where readOnlyRootFilesystem or a read-only volume forbids it.",
		"Mount an emptyDir there."),
	advisory(MissingCapability,
		"The program was refused an operation that needs a capability which it does not have.",
		"Add the capability in securityContext.capabilities.add, or configure the program not to need it."),
	advisory(PrivilegeEscalationBlocked,
		"The program relies on a setuid helper such as sudo, which allowPrivilegeEscalation: false disables.",
		"Run the program without the helper, or allow privilege escalation."),
}

var nodeEntries = []Entry{
	entry(StartDeadlineExceeded, ClassNode,
		"Creating the sandbox or container has failed again and again for longer than --stuck-deadline.",
		"Act on the last error, which the message quotes."),
	entry(DamagedImage, ClassNode,
		"A file of the image is empty or cut short on this node, as after a full disk or a power loss during a pull.",
		"Remove the image from the node (crictl rmi) and pull it again. If other nodes fail too, rebuild it."),
	entry(SandboxImageUnusable, ClassNode,
		"The node's sandbox (pause) image cannot run. The pod's own images are not at fault.",
		"Correct the sandbox image in containerd's configuration, or remove it from the node and pull it again."),
	entry(SeccompProfileNotFound, ClassNode,
		"A Localhost seccomp profile is not on the node.",
		"Install the profile on the node, or correct seccompProfile.localhostProfile."),
	entry(InvalidSeccompProfile, ClassNode,
		"A Localhost seccomp profile cannot be parsed or applied.",
		"Correct the profile on the node."),
	entry(SeccompUnavailable, ClassNode,
		"The node's kernel or runtime cannot load seccomp filters.",
		"Use a kernel and a runtime built with seccomp."),
	entry(AppArmorProfileNotFound, ClassNode,
		"An AppArmor profile is not loaded on the node.",
		"Load it with apparmor_parser, or correct appArmorProfile.localhostProfile."),
	entry(AppArmorUnavailable, ClassNode,
		"The pod needs AppArmor, which is off or incomplete on the node.",
		"Enable AppArmor and install apparmor_parser on the node, or remove appArmorProfile."),
	entry(InvalidSELinuxLabel, ClassNode,
		"The node's SELinux policy refuses the container's label.",
		"Correct seLinuxOptions, or install the policy that defines the label (container-selinux for the default one)."),
	entry(RuntimeHandlerNotFound, ClassNode,
		"The handler of the pod's RuntimeClass is not configured in containerd.",
		"Add the handler to containerd's configuration, or give the RuntimeClass a scheduling.nodeSelector for nodes that have it."),
	entry(RuntimeBinaryNotFound, ClassNode,
		"The runtime or its containerd shim is not installed on the node.",
		"Install it on containerd's PATH, or correct its path in containerd's configuration."),
	entry(RuntimeTooOld, ClassNode,
		"The node's OCI runtime is too old for containerd, or for a feature that the pod asks for.",
		"Upgrade runc or crun on the node."),
	entry(RuntimeHookFailed, ClassNode,
		"An OCI hook or NRI plugin of the node, such as a GPU toolkit, refused the container.",
		"Check the hook and its driver on the node."),
	entry(RuntimeNotPermitted, ClassNode,
		"The runtime itself lacks a privilege, as on a rootless node or one that runs in a container.",
		"Give containerd that privilege, or run the pod on another node."),
	entry(CNIPluginNotFound, ClassNode,
		"A plugin that the node's CNI configuration names is not installed.",
		"Install the plugin in the node's CNI directory, or check the network add-on's pod on this node."),
	entry(InvalidCNIConfig, ClassNode,
		"The node's CNI configuration does not fit its plugins or its bridge.",
		"Correct the files in /etc/cni/net.d, and remove what an earlier network add-on left."),
	entry(CDIDeviceNotFound, ClassNode,
		"No CDI specification on the node describes a device of the container.",
		"Check the device's driver on this node, which writes to /etc/cdi or /var/run/cdi."),
	entry(DeviceNotFound, ClassNode,
		"A device given to the container is missing on the node, or is not a device.",
		"Check the device plugin or block volume that supplies it."),
	entry(MountPropagationUnavailable, ClassNode,
		"A volume asks for mountPropagation, but its mount on the node is private.",
		"Run mount --make-rshared on that mount of the node, or remove mountPropagation."),
	entry(CgroupDriverMismatch, ClassNode,
		"The kubelet and containerd use different cgroup drivers.",
		"Make the kubelet's cgroupDriver agree with SystemdCgroup in containerd's configuration."),
	entry(CgroupUnavailable, ClassNode,
		"A cgroup controller that the container needs is missing on the node, or not delegated to it.",
		"Enable or delegate the controller on the node."),
	entry(RlimitNotPermitted, ClassNode,
		"The runtime may not raise a resource limit as far as its configuration asks.",
		"Lower the rlimits of containerd's base runtime spec, or raise containerd's own limits and fs.nr_open."),
	entry(UserNamespacesUnavailable, ClassNode,
		"The pod sets hostUsers: false, which the node's kernel, file systems or runtime cannot serve.",
		"Use Linux 6.3, containerd 2.0 and runc 1.2 or later with user.max_user_namespaces above 0, or remove hostUsers: false."),
}

var transientEntries = []Entry{
	entry(SingletonHeld, ClassTransient,
		"Another pod on this node holds the same crishim/singleton annotation.",
		"The pod starts once that one has stopped."),
	entry(IPAddressesExhausted, ClassTransient,
		"The network plugin has no free address for the pod.",
		"If this lasts, enlarge the node's pod range or release leaked addresses."),
	entry(PodNetworkNotReady, ClassTransient,
		"The network plugin could not set up the pod's network.",
		"If this lasts, check the network add-on's pod on this node."),
	entry(ContainerNameReserved, ClassTransient,
		"containerd is still busy with an earlier attempt that the kubelet gave up on.",
		"If this lasts, look for a slow disk on the node."),
	entry(RuntimeTimeout, ClassTransient,
		"The runtime did not finish in time.",
		"If this lasts, check the node's load and disk latency."),
	entry(RuntimeShimGone, ClassTransient,
		"containerd lost its connection to the pod's runtime shim.",
		"If this lasts, look in containerd's and the kernel's logs for why the shim ends."),
	entry(RuntimeCrashed, ClassTransient,
		"The OCI runtime ended without saying why.",
		"If this lasts, run the runtime by hand on the node, and check its version against libseccomp and containerd."),
	entry(ContainerInitDied, ClassTransient,
		"The container's first process died while the runtime was setting it up.",
		"If this lasts, look for OOM kills in the kernel's log, and check resources.limits.memory."),
	entry(SandboxGone, ClassTransient,
		"The pod's sandbox stopped while a container was starting in it.",
		"If this lasts, look for OOM kills and for a cgroup driver mismatch on the node."),
	entry(SystemdUnavailable, ClassTransient,
		"systemd did not create the container's cgroup, or removed it while it was being set up.",
		"If this lasts, check systemd and D-Bus on the node."),
	entry(NodeDiskFull, ClassTransient,
		"The node is out of disk space, inodes or a kernel table.",
		"If this lasts, check df and df -i on the node."),
	entry(NodeOutOfMemory, ClassTransient,
		"The kernel could not allocate memory for the container.",
		"If this lasts, check the node's free memory and its number of cgroups."),
	entry(TooManyOpenFiles, ClassTransient,
		"The runtime has reached a limit on open files or inotify instances.",
		"If this lasts, raise containerd's LimitNOFILE or fs.inotify.max_user_instances."),
	entry(ProcessLimitReached, ClassTransient,
		"The node or the pod has reached a limit on processes.",
		"If this lasts, look for a process leak, and check kernel.pid_max and podPidsLimit."),
	entry(MountSourceMissing, ClassTransient,
		"A volume's path on the node vanished during the start, as when a ConfigMap or Secret behind a subPath is updated.",
		"Let the container restart. If this recurs, mount the whole volume instead of a subPath."),
	entry(VolumeUnreachable, ClassTransient,
		"A volume's mount on the node has lost its server or its FUSE daemon.",
		"If this lasts, check the storage driver on this node, and re-create the pod to mount the volume afresh."),
	entry(CommandBusy, ClassTransient,
		"The command's file is open for writing.",
		"If this lasts, have the writer close the file before the container starts."),
	entry(ImageContentMissing, ClassTransient,
		"Part of the image is missing from the node or the registry.",
		"If this lasts, remove the image from the node (crictl rmi) and pull it again."),
	entry(SandboxImagePullFailed, ClassTransient,
		"The node could not pull its sandbox (pause) image. The pod's own images are not at fault.",
		"If this lasts, check the node's way to that registry, or set another sandbox image in containerd's configuration."),
}
