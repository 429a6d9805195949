//go:build unix

package install

import (
	"maps"
	"testing"
)

const (
	vendorUnit    = "/usr/lib/systemd/system/kubelet.service"
	kubeadmDropIn = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
	heading       = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	containerd    = "unix:///run/containerd/containerd.sock"
	shimSocket    = "unix:///run/crishim/crishim.sock"
)

func kubeadm(own files) files {
	tree := files{
		"/lib":     "->usr/lib",
		vendorUnit: "[Service]\nExecStart=/usr/bin/kubelet\n",
		kubeadmDropIn: `[Service]
Environment="KUBECONFIG_ARGS=--kubeconfig=/etc/kubernetes/kubelet.conf" "CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBECONFIG_ARGS $CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`,
	}
	maps.Copy(tree, own)
	return tree
}

func withConfig(text string) files { return kubeadm(files{kubeadmConfig: text}) }

func withUnit(execStart string, own files) files {
	tree := files{vendorUnit: "[Service]\nExecStart=" + execStart + "\n"}
	maps.Copy(tree, own)
	return tree
}

func TestLinuxLayouts(t *testing.T) {
	for _, l := range []layout{
		{name: "kubeadm to 1.33", old: "unix:///var/run/containerd/containerd.sock", files: kubeadm(files{
			kubeadmFlags:  "KUBELET_KUBEADM_ARGS=\"--container-runtime-endpoint=OLD --node-ip=192.0.2.1\"\n",
			kubeadmConfig: heading + "containerRuntimeEndpoint: \"\"\n",
		})},
		{name: "kubeadm from 1.34", files: kubeadm(files{
			kubeadmFlags:    `KUBELET_KUBEADM_ARGS=""`,
			kubeadmConfig:   heading + "# containerRuntimeEndpoint: " + containerd + "\ncontainerRuntimeEndpoint:   OLD  # why\n",
			kubeadmInstance: heading + "containerRuntimeEndpoint: \"OLD\"\n",
		})},
		{name: "a flag over another endpoint", old: "/opt/containerd.sock", upstream: "unix:///opt/containerd.sock", files: kubeadm(files{
			"/etc/default/kubelet": "#KUBELET_EXTRA_ARGS=--container-runtime-endpoint=/opt/containerd.sock\nKUBELET_EXTRA_ARGS='--v=2\n  --container_runtime_endpoint OLD'\n",
			kubeadmConfig:          heading + "containerRuntimeEndpoint: unix:///run/crio/crio.sock\n",
		})},
		{name: "the image service too", files: withConfig(heading + "imageServiceEndpoint: OLD\ncontainerRuntimeEndpoint: 'OLD'\n")},
		{name: "an image service of its own", files: withConfig(heading + "imageServiceEndpoint: unix:///run/stargz.sock\ncontainerRuntimeEndpoint: OLD\n")},
		{name: "BOM and CRLF", files: withConfig("\xef\xbb\xbf# é\r\n---\r\n\"containerRuntimeEndpoint\":\r\n  OLD\r\n")},
		{name: "a config drop-in", files: withUnit("/usr/bin/kubelet --config /etc/k/config.json --config-dir=/etc/k/d", files{
			"/etc/k/config.json":  "{\n\t\"é\": 1, \"containerRuntimeEndpoint\": \"unix:///run/other.sock\"\n}",
			"/etc/k/d/20/a.conf":  heading + "containerRuntimeEndpoint: OLD\n",
			"/etc/k/d/10.conf":    heading + "containerRuntimeEndpoint: unix:///run/earlier.sock\n",
			"/etc/k/d/30.conf.no": heading + "containerRuntimeEndpoint: unix:///run/ignored.sock\n",
		})},
		{name: "a continued ExecStart", files: withUnit("/usr/bin/kubelet \\\n# --v=4 \\\n  --container-runtime-endpoint=\"OLD\" \\\n  --v=2", nil)},
		{
			name:  "a variable",
			files: withUnit("/usr/bin/kubelet --container-runtime-endpoint=${CRI}\nEnvironment=CRI="+containerd, nil),
			after: withUnit("/usr/bin/kubelet --container-runtime-endpoint=NEW\nEnvironment=CRI="+containerd, nil),
		},
		{name: "a link, which stays in the tree", files: kubeadm(files{
			kubeadmConfig: "->/etc/kubelet.yaml", "/etc/kubelet.yaml": heading + "containerRuntimeEndpoint: OLD\n",
		})},
		{name: "a masked drop-in", files: kubeadm(files{
			"/etc/systemd/system/kubelet.service.d/10-kubeadm.conf": "->/dev/null", vendorUnit: "[Service]\nExecStart=kubelet --container-runtime-endpoint=OLD\n",
		})},
		{name: "the default, in YAML", files: withConfig(heading + "# last"), after: files{kubeadmConfig: heading + "# last\ncontainerRuntimeEndpoint: NEW\n"}},
		{name: "the default, before an end mark", files: withConfig("a: 1\nb: 2\n...\n"), after: files{kubeadmConfig: "a: 1\ncontainerRuntimeEndpoint: NEW\nb: 2\n...\n"}},
		{name: "the default, empty", files: withConfig("containerRuntimeEndpoint: # none\nb: 2\n"), after: files{kubeadmConfig: "containerRuntimeEndpoint: NEW # none\nb: 2\n"}},
		{
			name: "the default, in JSON", files: withConfig("{\n  \"a\": 1,\n  \"b\": 2\n}"),
			after: files{kubeadmConfig: "{\n  \"a\": 1,\n  \"containerRuntimeEndpoint\": \"NEW\",\n  \"b\": 2\n}"},
		},
		{
			name: "the default, with no configuration", files: withUnit("/usr/bin/kubelet \\\n  --v=2 \\\n\nRestart=always", nil),
			after: withUnit("/usr/bin/kubelet \\\n  --v=2 --container-runtime-endpoint=NEW \\\n\nRestart=always", nil),
		},
	} {
		t.Run(l.name, func(t *testing.T) { l.check(t, linux) })
	}
}

func TestUnknownLinuxLayoutsGetInstructions(t *testing.T) {
	checkUnknown(t, linux, map[string]files{
		"no kubelet.service":     {"/etc/systemd/system/k3s.service": ""},
		"through a wrapper":      withUnit(`/bin/sh -c "kubelet $ARGS"`, nil),
		"was not found":          withUnit("kubelet --config=/etc/missing.yaml", nil),
		"is not supported":       withUnit("kubelet --container-runtime-endpoint=tcp://127.0.0.1:1", nil),
		"with an absolute path":  withUnit("kubelet --container-runtime-endpoint=%t/containerd.sock", nil),
		"crishim cannot change":  withUnit("kubelet --container-runtime-endpoint=unix://'/run/containerd/containerd.sock'", nil),
		"made anew at each boot": withUnit("kubelet --config=/run/kubelet.yaml", files{"/run/kubelet.yaml": heading}),
		"line 2":                 withConfig("a: 1\n\tb: 2\n"),
		"on one line":            withConfig("containerRuntimeEndpoint: >-\n  " + containerd + "\n"),
		"not a mapping":          withConfig("- a\n"),
		"NUL":                    withConfig("a\x00:\x00"),
	})
}
