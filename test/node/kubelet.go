//go:build linux

package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/jail"
)

// KubeletConfigFile is the kubelet's configuration, where kubeadm would put it.
const KubeletConfigFile = KubeletDir + "/config.yaml"

// KubeletConfig is what a test changes in the kubelet's configuration.
type KubeletConfig struct {
	// Direct points the kubelet at containerd, not at the shim.
	Direct       bool
	FeatureGates map[string]bool
	// Settings replace fields of the KubeletConfiguration.
	Settings map[string]any
}

// KubeletDaemon controls the kubelet. It needs a Node from Kubernetes.
type KubeletDaemon struct{ Daemon }

// Start starts or restarts the kubelet, and waits until it is ready for pods.
func (k KubeletDaemon) Start(config KubeletConfig) {
	k.node.t.Helper()
	k.node.disturb()
	k.node.startKubelet(config)
}

func (c KubeletConfig) file() ([]byte, error) {
	socket := ShimSocket
	if c.Direct {
		socket = ContainerdSocket
	}
	// With this gate the kubelet puts up with limits and OOM scores that it may not set.
	gates := map[string]bool{"KubeletInUserNamespace": true}
	maps.Copy(gates, c.FeatureGates)
	const unthrottled = 1000
	settings := map[string]any{
		"apiVersion":                  "kubelet.config.k8s.io/v1beta1",
		"kind":                        "KubeletConfiguration",
		"containerRuntimeEndpoint":    "unix://" + socket,
		"featureGates":                gates,
		"authentication":              map[string]any{"anonymous": map[string]bool{"enabled": true}, "webhook": map[string]bool{"enabled": false}},
		"authorization":               map[string]string{"mode": "AlwaysAllow"},
		"allowedUnsafeSysctls":        []string{"net.*", "kernel.shm*", "kernel.msg*", "kernel.sem", "fs.mqueue.*"},
		"cgroupDriver":                "cgroupfs",
		"failCgroupV1":                false,
		"failSwapOn":                  false,
		"resolvConf":                  "",
		"clusterDNS":                  []string{"10.202.0.10"},
		"volumePluginDir":             KubeletDir + "/volume-plugins",
		"makeIPTablesUtilChains":      false,
		"maxPods":                     500,
		"imageGCHighThresholdPercent": 100,
		"evictionHard":                map[string]string{"memory.available": "1Mi", "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"},
		"kubeAPIQPS":                  unthrottled,
		"kubeAPIBurst":                unthrottled,
		"eventRecordQPS":              unthrottled,
		"eventBurst":                  unthrottled,
		"registryPullQPS":             0,
	}
	maps.Copy(settings, c.Settings)
	return json.MarshalIndent(settings, "", "  ")
}

func (n *Node) startKubelet(config KubeletConfig) {
	n.t.Helper()
	if cluster == nil {
		n.t.Fatalf("the kubelet needs a node from node.Kubernetes")
	}
	file, err := config.file()
	n.must(err)
	n.must(writeFile(KubeletConfigFile, string(file)))
	n.must(checkCanary())
	n.must(writeFile(canary(), ""))
	cmd := exec.Command("kubelet", "--config="+KubeletConfigFile, "--kubeconfig="+kubeconfig, "--node-ip="+jail.Address)
	cmd.Dir = filepath.Dir(canary())
	n.must(kubelet.start(cmd, !reflect.DeepEqual(config, KubeletConfig{})))
	kubelet.await(n.t, kubeletReady)
}

func kubeletReady() error {
	path := "/api/v1/nodes/" + jail.Hostname
	var node corev1.Node
	// The Node object alone could still show the last kubelet's state.
	if err := errors.Join(cluster.Get(path+"/proxy/healthz", nil), cluster.Get(path, &node)); err != nil {
		return err
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return fmt.Errorf("the node's conditions are %v", node.Status.Conditions)
}

// canary is the only file in the kubelet's working directory, which the kubelet
// empties when it removes a container whose status has no log path.
func canary() string { return filepath.Join(jail.Dir(), "kubelet-cwd", "canary") }

func checkCanary() error {
	if _, err := os.Stat(filepath.Dir(canary())); err != nil {
		return nil //nolint:nilerr // No kubelet has run.
	}
	if _, err := os.Stat(canary()); err != nil {
		return fmt.Errorf("the kubelet emptied its working directory, so a container status had no log path: %w", err)
	}
	return nil
}
