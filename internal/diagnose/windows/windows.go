package windows

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/crishim/crishim/internal/containerd"
	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/internal/sysctl/kernel"
	"github.com/crishim/crishim/pkg/errors"
)

// New makes the Node that this process runs on.
func New(client *containerd.Client) Node { return Node{client, kernel.WindowsBuild()} }

// Node takes its evidence from CRI alone: HCS keeps a container's files out of reach.
type Node struct {
	client *containerd.Client
	build  int
}

func (n Node) Diagnose(ctx context.Context, f evidence.Failure, suspect errors.Suspect) (errors.Diagnosis, error) {
	switch {
	case !suspect.Known():
		return errors.Diagnosis{}, nil
	case f.Stage == errors.StagePull:
		return n.failedPull(f, suspect), nil
	case f.Stage == errors.StageSandbox:
		return n.failedSandbox(ctx, f, suspect), nil
	}
	container, err := n.container(ctx, f)
	return n.failedContainer(f, container, suspect), err
}

// failedPull may blame the image on the text alone, since a pull is never terminal.
func (n Node) failedPull(f evidence.Failure, suspect errors.Suspect) errors.Diagnosis {
	switch suspect.Reason {
	case errors.LinuxImageOnWindows, errors.WindowsVersionMismatch:
		return suspect.Diagnosis
	case errors.WrongArchitecture:
		return reworded(suspect, errors.ClassSpec,
			fmt.Sprintf("image %s has no variant for this node, which runs %s.", f.Image, windowsVersion(n.build)),
			n.tagAdvice()+" For a Linux image, add the node selector kubernetes.io/os: linux.")
	default:
		return finding.WithoutEvidence(suspect)
	}
}

func (n Node) failedSandbox(ctx context.Context, f evidence.Failure, suspect errors.Suspect) errors.Diagnosis {
	security := f.Sandbox.GetWindows().GetSecurityContext()
	switch suspect.Reason {
	case errors.WindowsVersionMismatch, errors.LinuxImageOnWindows, errors.SandboxImageUnusable:
		return n.unusablePause(ctx, suspect)
	case errors.UnknownUser:
		user := windowsUser{security.GetRunAsUsername(), security.GetHostProcess()}
		diagnosis := user.diagnosis(suspect, "the node's sandbox (pause) image, to which the pod's runAsUserName also applies,")
		if diagnosis.Class == errors.ClassSpec {
			// Nothing can look into the image, and a stand-in cannot be taken back.
			diagnosis.Repeats = 3
		}
		return diagnosis
	default:
		return finding.WithoutEvidence(suspect)
	}
}

// unusablePause blames the node: RunPodSandbox touches none of the pod's images.
func (n Node) unusablePause(ctx context.Context, suspect errors.Suspect) errors.Diagnosis {
	name, image := n.pauseImage(ctx)
	subject := strings.TrimSpace("the node's sandbox (pause) image " + cmp.Or(suspect.Subject, name))
	fault := "cannot run on this node's " + windowsVersion(n.build)
	switch {
	case image.OS == "linux":
		fault = "is a Linux image, and this node runs " + windowsVersion(n.build)
	case image.build() != 0 && image.build() != n.build:
		fault = fmt.Sprintf("is built on %s, and this node runs %s", windowsVersion(image.build()), windowsVersion(n.build))
	}
	suspect.Reason = errors.SandboxImageUnusable
	return reworded(suspect, errors.ClassNode,
		fmt.Sprintf("%s %s. The pod's own images are not at fault.", subject, fault),
		"Set containerd's sandbox image to one with a variant for "+cmp.Or(windowsTag(n.build), "this build")+".")
}

func (n Node) failedContainer(f evidence.Failure, c windowsContainer, suspect errors.Suspect) errors.Diagnosis {
	started := f.Stage == errors.StageStart
	security := c.config.GetWindows().GetSecurityContext()
	switch reason := suspect.Reason; {
	case c.image.OS == "linux" && (reason == errors.LinuxImageOnWindows || reason == errors.WindowsVersionMismatch):
		suspect.Reason = errors.LinuxImageOnWindows
		usual, _ := errors.Lookup(suspect.Reason)
		return reworded(suspect, errors.ClassSpec, c.imageName()+" is a Linux image, and this node runs Windows.", usual.Fix)
	case reason == errors.WindowsVersionMismatch && started:
		return n.otherBuild(c, suspect)
	case reason == errors.HostProcessMismatch && f.Sandbox != nil:
		return hostProcessMismatch(f, suspect)
	case reason == errors.UnknownUser && started:
		user := windowsUser{cmp.Or(security.GetRunAsUsername(), c.image.Config.User), security.GetHostProcess()}
		return user.diagnosis(suspect, c.imageName())
	case reason == errors.CommandNotFound && started && c.command() != "":
		return missingCommand(c, suspect)
	case reason == errors.CommandNotExecutable && started && c.command() != "":
		return reworded(suspect, errors.ClassSpec, fmt.Sprintf(`the command "%s" is not a Windows program.`, c.command()), suspect.Fix)
	case reason == errors.InvalidWorkingDir && started && c.workingDir() != "":
		return reworded(suspect, errors.ClassSpec, fmt.Sprintf("the working directory %s is not a directory in the container.", c.workingDir()), suspect.Fix)
	case reason == errors.InvalidEnvironment && c.binaryVariable() != "":
		return reworded(suspect, errors.ClassSpec, fmt.Sprintf("the environment variable %s holds a NUL byte.", c.binaryVariable()), suspect.Fix)
	case reason == errors.InvalidMount && suspect.Class == errors.ClassSpec && c.mountsSystemDrive(),
		reason == errors.NoCommand && c.image.OS != "" && c.command() == "":
		return reworded(suspect, errors.ClassSpec, suspect.Cause, suspect.Fix)
	case security.GetCredentialSpec() != "" && reason == errors.HostComputeServiceError:
		suspect.Fix += " The container uses a gMSA, so also check that a domain controller answers."
	}
	return finding.WithoutEvidence(suspect)
}

func (n Node) otherBuild(c windowsContainer, suspect errors.Suspect) errors.Diagnosis {
	cause := fmt.Sprintf("%s has a base layer that this node's %s cannot run.", c.imageName(), windowsVersion(n.build))
	// An image's stated version can be missing, or wrong after a cross-build.
	if build := c.image.build(); build != 0 && build != n.build {
		cause = fmt.Sprintf("%s is built on %s, and this node runs %s.", c.imageName(), windowsVersion(build), windowsVersion(n.build))
	}
	return reworded(suspect, errors.ClassSpec, cause, n.tagAdvice()+" Or select nodes by node.kubernetes.io/windows-build.")
}

func (n Node) tagAdvice() string {
	if tag := windowsTag(n.build); tag != "" {
		return "Use the image's " + tag + " tag, or rebuild it on a base image with that tag."
	}
	return "Use an image built on the node's Windows version."
}

func hostProcessMismatch(f evidence.Failure, suspect errors.Suspect) errors.Diagnosis {
	pod, container := f.Sandbox.GetWindows().GetSecurityContext().GetHostProcess(), f.Container.GetWindows().GetSecurityContext().GetHostProcess()
	if pod == container {
		return errors.Diagnosis{}
	}
	cause := fmt.Sprintf("hostProcess is %t for container %s and %t for its pod, and Windows needs them equal.", container, f.Container.GetMetadata().GetName(), pod)
	return reworded(suspect, errors.ClassSpec, cause, suspect.Fix)
}

func missingCommand(c windowsContainer, suspect errors.Suspect) errors.Diagnosis {
	if c.config.GetWindows().GetSecurityContext().GetHostProcess() {
		// The program may be the node's, and about to be installed.
		return reworded(suspect, errors.ClassNode, fmt.Sprintf(`the command "%s" was found neither in the image nor on the node.`, c.command()),
			`Correct command. A HostProcess container's own files are under %CONTAINER_SANDBOX_MOUNT_POINT%.`)
	}
	return reworded(suspect, errors.ClassSpec, fmt.Sprintf(`the command "%s" was not found in the container.`, c.command()), suspect.Fix)
}

type windowsUser struct {
	name        string
	hostProcess bool
}

// diagnosis blames the pod only for an account that must come from the image.
func (u windowsUser) diagnosis(suspect errors.Suspect, image string) errors.Diagnosis {
	domain, account, qualified := strings.Cut(strings.ToLower(u.name), `\`)
	if !qualified {
		domain, account = "", domain
	}
	builtIn := account == "containeruser" || account == "containeradministrator"
	switch {
	case u.name == "" || builtIn && !u.hostProcess:
		// Every Windows image has these, so the name is not the trouble.
		return errors.Diagnosis{}
	case u.hostProcess:
		return reworded(suspect, errors.ClassNode, fmt.Sprintf("Windows could not log on %s for a HostProcess container.", u.name),
			`Set runAsUserName to NT AUTHORITY\SYSTEM, NT AUTHORITY\Local service, NT AUTHORITY\NetworkService or a local group of the node.`)
	case domain != "" && domain != "." || strings.Contains(account, "@"):
		return reworded(suspect, errors.ClassNode, fmt.Sprintf("Windows could not log on the account %s.", u.name),
			`A domain account cannot be runAsUserName: use a gMSA, with runAsUserName NT AUTHORITY\NETWORK SERVICE.`)
	default:
		return reworded(suspect, errors.ClassSpec, fmt.Sprintf("%s has no user %s that Windows can log on.", image, u.name), suspect.Fix)
	}
}

func reworded(suspect errors.Suspect, class errors.Class, cause, fix string) errors.Diagnosis {
	return errors.Diagnosis{Reason: suspect.Reason, Class: class, Cause: cause, Fix: fix, RuntimeSaid: suspect.RuntimeSaid}
}

// firstWord keeps a whole command line, given as the command, out of a message.
func firstWord(command string) string {
	if end := strings.IndexFunc(command, unicode.IsSpace); end >= 0 {
		return command[:end] + " ..."
	}
	return command
}
