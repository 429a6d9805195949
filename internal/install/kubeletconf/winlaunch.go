package kubeletconf

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/install/filetx"
	"github.com/crishim/crishim/internal/install/service"
)

func systemDrive() string { return strings.ToUpper(cmp.Or(os.Getenv("SystemDrive"), "C:")) }

// serviceLaunch reads how a Windows node starts its kubelet: by the service's
// command line, or by kubeadm's start script.
func (n Node) serviceLaunch(p *filetx.Plan) (launch, error) {
	if err := n.refuseManagedPlatforms(p); err != nil {
		return launch{}, err
	}
	command := filetx.SettingPath(service.Kubelet, service.CommandSetting)
	line, exists, err := p.Text(command)
	if err != nil {
		return launch{}, err
	}
	if !exists {
		return launch{}, filetx.UnknownLayout("this node has no service named kubelet")
	}
	args := SplitWords(line, windows)
	if i := slices.IndexFunc(args, isScript); i >= 0 {
		return n.scriptLaunch(p, n.OnNode(args[i]))
	}
	// A bare "kubelet" after another program is a service host's argument.
	runsKubelet := slices.ContainsFunc(args, func(word string) bool { return isKubelet(word) && strings.ContainsAny(word, `.\/`) })
	if _, hasFlag := FlagValue(args, runtimeFlag); !hasFlag && !runsKubelet {
		return launch{}, filetx.UnknownLayout("the kubelet service runs a wrapper, whose flags crishim cannot see")
	}
	return launch{Service: service.Kubelet, args: args, sources: []string{command}, command: command}, nil
}

func isScript(word string) bool { return strings.HasSuffix(strings.ToLower(word), ".ps1") }

func (n Node) scriptLaunch(p *filetx.Plan, script string) (launch, error) {
	text, _, err := p.Text(script)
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
			return launch{}, filetx.UnknownLayout("the script %s sets %s itself", script, flag)
		}
	}
	if !strings.Contains(code.String(), "kubeadm-flags.env") {
		return launch{}, filetx.UnknownLayout("the kubelet service runs %s, which is not kubeadm's start script", script)
	}
	flags := n.OnNode(KubeadmFlags)
	if text, _, err = p.Text(flags); err != nil {
		return launch{}, err
	}
	// The start script trims the file in this way; backslashes do not escape.
	_, text, _ = strings.Cut(text, "KUBELET_KUBEADM_ARGS=")
	args := SplitWords(strings.Trim(strings.TrimSpace(text), `"`), windows)
	return launch{Service: service.Kubelet, args: append(args, "--config="+KubeadmConfig), sources: []string{flags}}, nil
}

// refuseManagedPlatforms knows the platforms that would undo or override a change.
func (n Node) refuseManagedPlatforms(p *filetx.Plan) error {
	_, openShift, err := p.Text(filetx.SettingPath("windows-instance-config-daemon", service.CommandSetting))
	switch {
	case err != nil:
		return err
	case openShift:
		return filetx.UnknownLayout("OpenShift's Windows Machine Config Operator owns this kubelet and resets changes to it")
	case p.Tree.Exists(n.OnNode("/k/kubeletstart.ps1")):
		return filetx.UnknownLayout(`AKS fixes the endpoint in C:\k\kubeletstart.ps1, after the arguments that can be configured`)
	default:
		return nil
	}
}
