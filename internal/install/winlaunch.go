package install

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

func systemDrive() string { return strings.ToUpper(cmp.Or(os.Getenv("SystemDrive"), "C:")) }

// serviceLaunch reads how a Windows node starts its kubelet: by the service's
// command line, or by kubeadm's start script.
func (n Node) serviceLaunch(p *plan) (launch, error) {
	if err := n.refuseManagedPlatforms(p); err != nil {
		return launch{}, err
	}
	command := settingPath(kubeletService, commandSetting)
	line, exists, err := p.text(command)
	if err != nil {
		return launch{}, err
	}
	if !exists {
		return launch{}, unknownLayout("this node has no service named kubelet")
	}
	args := splitWords(line, windows)
	if i := slices.IndexFunc(args, isScript); i >= 0 {
		return n.scriptLaunch(p, n.onNode(args[i]))
	}
	// A bare "kubelet" after another program is a service host's argument.
	runsKubelet := slices.ContainsFunc(args, func(word string) bool { return isKubelet(word) && strings.ContainsAny(word, `.\/`) })
	if _, hasFlag := flagValue(args, runtimeFlag); !hasFlag && !runsKubelet {
		return launch{}, unknownLayout("the kubelet service runs a wrapper, whose flags crishim cannot see")
	}
	return launch{service: kubeletService, args: args, sources: []string{command}, command: command}, nil
}

func isScript(word string) bool { return strings.HasSuffix(strings.ToLower(word), ".ps1") }

func (n Node) scriptLaunch(p *plan, script string) (launch, error) {
	text, _, err := p.text(script)
	if err != nil {
		return launch{}, err
	}
	var code strings.Builder
	for line := range strings.Lines(text) {
		if !isComment(line) {
			code.WriteString(line)
		}
	}
	for _, flag := range []string{runtimeFlag, "--config-dir"} {
		if strings.Contains(code.String(), flag) {
			return launch{}, unknownLayout("the script %s sets %s itself", script, flag)
		}
	}
	if !strings.Contains(code.String(), "kubeadm-flags.env") {
		return launch{}, unknownLayout("the kubelet service runs %s, which is not kubeadm's start script", script)
	}
	flags := n.onNode(kubeadmFlags)
	if text, _, err = p.text(flags); err != nil {
		return launch{}, err
	}
	// The start script trims the file in this way; backslashes do not escape.
	_, text, _ = strings.Cut(text, "KUBELET_KUBEADM_ARGS=")
	args := splitWords(strings.Trim(strings.TrimSpace(text), `"`), windows)
	return launch{service: kubeletService, args: append(args, "--config="+kubeadmConfig), sources: []string{flags}}, nil
}

// refuseManagedPlatforms knows the platforms that would undo or override a change.
func (n Node) refuseManagedPlatforms(p *plan) error {
	_, openShift, err := p.text(settingPath("windows-instance-config-daemon", commandSetting))
	switch {
	case err != nil:
		return err
	case openShift:
		return unknownLayout("OpenShift's Windows Machine Config Operator owns this kubelet and resets changes to it")
	case p.tree.exists(n.onNode("/k/kubeletstart.ps1")):
		return unknownLayout(`AKS fixes the endpoint in C:\k\kubeletstart.ps1, after the arguments that can be configured`)
	default:
		return nil
	}
}
