package install

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/crishim/crishim/internal/install/kubeletconf"
	"github.com/crishim/crishim/internal/install/service"
)

const (
	kubeletCommand      = "service:kubelet/command"
	kubeletDependencies = "service:kubelet/dependencies"
	startScript         = "/k/StartKubelet.ps1"
	runsScript          = `"C:\Windows\powershell.exe" -NoProfile C:\k\StartKubelet.ps1`
	readsFlags          = "# --container-runtime-endpoint comes from kubeadm\r\n$flags = Get-Content /var/lib/kubelet/kubeadm-flags.env\r\n"
	containerdPipe      = "npipe:////./pipe/containerd-containerd"
	shimPipe            = "npipe:////./pipe/crishim"
)

func inUTF16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestWindowsLayouts(t *testing.T) {
	flags := func(pipe string) string {
		return `KUBELET_KUBEADM_ARGS="--cert-dir=C:\pki\ --container-runtime-endpoint=` + pipe + "\"\r\n"
	}
	for _, l := range []layout{
		{name: "kubeadm", after: files{kubeletDependencies: "containerd\ncrishim\n"}, files: files{
			kubeletCommand: runsScript, kubeletDependencies: "containerd\n", startScript: readsFlags,
			kubeletconf.KubeadmFlags: flags("OLD"), kubeletconf.KubeadmConfig: "containerRuntimeEndpoint: OLD\r\n", kubeletconf.KubeadmInstance: "containerRuntimeEndpoint: \"OLD\"\r\n",
		}},
		{
			name:  "saved by Windows PowerShell",
			files: files{kubeletCommand: runsScript, startScript: inUTF16(readsFlags), kubeletconf.KubeadmFlags: inUTF16(flags(containerdPipe))},
			after: files{kubeletconf.KubeadmFlags: inUTF16(flags(shimPipe))},
		},
		{name: "a flag", old: "npipe://./pipe/containerd-containerd", upstream: containerdPipe, files: files{
			kubeletCommand: `"C:\Program Files\kubernetes\kubelet.exe" "--container-runtime-endpoint=OLD" --resolv-conf=""`,
		}},
		{name: "a bare pipe", old: `\\.\pipe\containerd-other`, upstream: "npipe:////./pipe/containerd-other", files: files{
			kubeletCommand: `C:\k\kubelet.exe --container-runtime-endpoint OLD`,
		}},
		{name: "a configuration file", files: files{
			kubeletCommand: `C:\k\log-runner.exe C:\k\kubelet.exe --config=c:\k\kubelet.json`, "/k/kubelet.json": `{"containerRuntimeEndpoint":"OLD"}`,
		}},
		{
			name: "the default", files: files{kubeletCommand: `C:\k\kubelet.exe --windows-service`},
			after: files{kubeletCommand: `C:\k\kubelet.exe --windows-service --container-runtime-endpoint=NEW`},
		},
	} {
		t.Run(l.name, func(t *testing.T) { l.check(t, windows) })
	}
}

func TestUnknownWindowsLayoutsGetInstructions(t *testing.T) {
	checkUnknown(t, windows, map[string]files{
		"no service named kubelet": {},
		"AKS":                      {kubeletCommand: `C:\k\kubelet.exe`, "/k/kubeletstart.ps1": ""},
		"OpenShift":                {kubeletCommand: `C:\k\kubelet.exe`, "service:windows-instance-config-daemon/command": "wicd.exe"},
		"runs a wrapper":           {kubeletCommand: `C:\host.exe kubelet`},
		"itself":                   {kubeletCommand: runsScript, startScript: readsFlags + "kubelet --container-runtime-endpoint=$pipe"},
		"not kubeadm's":            {kubeletCommand: runsScript, startScript: "kubelet"},
	})
}

func TestWindowsNodeBeforeItJoins(t *testing.T) {
	b := newBed(t, windows, files{kubeletCommand: runsScript, startScript: readsFlags})
	delete(b.pids, service.Kubelet)
	b.must(b.install())
	b.wantRestarts(service.Shim)
	if !strings.Contains(b.out.String(), "--cri-socket) to "+shimPipe) {
		t.Errorf("no advice in:\n%s", &b.out)
	}
	b.put(kubeletconf.KubeadmFlags, `KUBELET_KUBEADM_ARGS="--container-runtime-endpoint=`+shimPipe+`"`)
	b.put(kubeletDependencies, "crishim\nadded-later\n")
	b.must(b.uninstall())
	b.wantFiles(files{kubeletconf.KubeadmFlags: `KUBELET_KUBEADM_ARGS="--container-runtime-endpoint=` + containerdPipe + `"`, kubeletDependencies: "added-later\n"})
}
