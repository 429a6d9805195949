//go:build kind

package kind

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/image"
	"github.com/crishim/crishim/test/kube"
)

const (
	controlPlane = "crishim-control-plane"
	worker2      = "crishim-worker2"
	containers   = "crictl --runtime-endpoint unix:///run/containerd/containerd.sock ps --quiet "
	// everyFile lists what the chart may touch.
	everyFile = `{ find /var/lib/kubelet -maxdepth 1 \( -name '*.yaml' -o -name '*.env' \) -exec sha256sum {} +
		find /etc/systemd/system /usr/local/bin -printf '%p %m %l\n'; find /etc/systemd/system /etc/default -type f -exec sha256sum {} +
		find /etc -path "/etc/crishim/*" -exec sha256sum {} +; ls -d /etc/crishim /var/lib/crishim-agent 2>/dev/null || true; } | sort`
	kubeletPID = "systemctl show --value --property=MainPID kubelet"
	shimPID    = "systemctl show --value --property=MainPID crishim"
)

var allNodes = []string{controlPlane, worker, worker2}

type fleet struct {
	*testing.T
	pods *kube.Namespace
}

// TestFleet follows an admin through the chart's life on three nodes. Each step builds on the last.
func TestFleet(t *testing.T) {
	f := &fleet{T: t, pods: connect(t).Namespace(t)}
	f.loadImages()
	for _, node := range allNodes {
		pod := kube.NewPod("healthy-" + node)
		pod.Labels["healthy"], pod.Spec.NodeName, pod.Spec.RestartPolicy = "yes", node, corev1.RestartPolicyAlways
		f.pods.Create(pod)
	}
	for _, node := range allNodes {
		f.pods.WaitPod("healthy-"+node, kube.Running)
	}
	run(t, inNode(worker2, "mkdir /etc/crishim; echo 'mode: enforce # by hand' >/etc/crishim/config.yaml")...)
	healthy, original := f.onAll(containers+"--label io.kubernetes.pod.namespace="+f.pods.Name), f.onAll(everyFile)
	steps := []struct {
		name string
		run  func()
	}{
		{"a node that fails rolls back and halts the rollout", func() { f.failFirstNode(original) }},
		{"one node gets the first release by hand", f.installFirstRelease},
		{"install, with an agent killed in its turn", f.install},
		{"observe to enforce", f.enforce},
		{"a configuration with an error changes nothing", f.badConfig},
		{"a new shim that dies is rolled back", f.failUpgrade},
		{"an upgrade during a long pull", f.upgradeDuringPull},
		{"drift", f.drift},
		{"a broken and mended node", f.breakNode},
		{"a node leaves the selector", func() {
			run(f.T, "kubectl", "label", "node", worker2, "crishim/exclude=yes")
			f.await(`worker2 +- +- `, "kubectl", "crishim", "nodes")
			f.await(`\A\z`, "kubectl", "get", "pods", "-n", "crishim", "-o", "name", "--field-selector", "spec.nodeName="+worker2)
		}},
		{"uninstall", func() {
			run(f.T, "helm", "uninstall", "crishim", "-n", "crishim", "--timeout", "10m")
			f.same("the files", original, f.onAll(everyFile))
			f.await(`(?s)(- +- +- +- +-.*){3}`, "kubectl", "crishim", "nodes")
		}},
	}
	for _, step := range steps {
		if !t.Run(step.name, func(t *testing.T) {
			f.T, f.pods = t, f.pods.For(t)
			step.run()
			now := f.onAll(containers)
			for _, id := range strings.Fields(healthy) {
				if !strings.Contains(now, id) {
					t.Errorf("the healthy container %s no longer runs", id)
				}
			}
		}) {
			t.Fatal(try(nil, "kubectl", "logs", "-n", "crishim", "-l", "app.kubernetes.io/name=crishim-agent", "--prefix", "--tail=20"))
		}
	}
}

func inNode(node, script string) []string {
	return []string{"docker", "exec", "--interactive", node, "sh", "-ec", script}
}

func (f *fleet) onAll(script string) (all string) {
	f.Helper()
	for _, node := range allNodes {
		all += run(f.T, inNode(node, script)...) + "\n"
	}
	return all
}

func (f *fleet) same(what, before, after string) {
	f.Helper()
	if before != after {
		f.Errorf("%s changed from\n%s\nto\n%s", what, before, after)
	}
}

// await runs a command until its output matches, and returns the pattern's last group.
func (f *fleet) await(pattern string, command ...string) (group string) {
	f.Helper()
	err := kube.Poll(2*kube.Patience, func() error {
		output, _ := try(nil, command...)
		if match := regexp.MustCompile(pattern).FindStringSubmatch(output); match != nil {
			group = match[len(match)-1]
			return nil
		}
		time.Sleep(time.Second)
		return fmt.Errorf("%q does not print %s:\n%s", command, pattern, output)
	})
	if err != nil {
		f.Fatal(err)
	}
	return group
}

func (f *fleet) awaitAll(version, mode string) {
	f.Helper()
	f.await(`(?s)(Installed +`+version+` +`+mode+` +- .*){3}`, "kubectl", "crishim", "nodes")
}

func (f *fleet) loadImages() {
	standard, err := image.Standard()
	var pods bytes.Buffer
	if err == nil {
		err = image.WriteArchive(&pods, image.ByRef(standard))
	}
	archives := [][]byte{pods.Bytes()}
	for _, version := range []string{"1.0.0", "1.1.0"} {
		archive, readErr := os.ReadFile(*staged + "/crishim_" + version + "_image.tar")
		if err != nil || readErr != nil {
			f.Fatal(err, readErr)
		}
		archives = append(archives, archive)
	}
	for _, node := range allNodes {
		for _, archive := range archives {
			if output, err := try(bytes.NewReader(archive), inNode(node, "ctr --namespace k8s.io images import --local -")...); err != nil {
				f.Fatalf("import an image: %v\n%s", err, output)
			}
		}
	}
}

func (f *fleet) helm(version, values string) {
	f.Helper()
	run(f.T, "helm", "upgrade", "--install", "crishim", *staged+"/crishim-"+version+".tgz", "-n", "crishim", "--create-namespace",
		"--reset-then-reuse-values", "--set", values)
}

// failFirstNode keeps the shim from starting on every node, so that whichever goes first fails.
func (f *fleet) failFirstNode(original string) {
	f.onAll(`mkdir -p /run/systemd/system/crishim.service.d; printf '[Service]\nExecStartPre=/bin/false\n' >/run/systemd/system/crishim.service.d/fail.conf`)
	kubelets := f.onAll(kubeletPID)
	// The node image that is built without a registry has no kube-proxy.
	address := run(f.T, "kubectl", "get", "node", controlPlane, "-o", "jsonpath={.status.addresses[0].address}")
	f.helm("1.0.0", "apiServer.host="+address+",rollout.settleTime=2s,drift.checkInterval=10s,drift.repairInterval=20s,"+
		"installArgs={--timeout=10s},taint.enabled=true,taint.maxPercent=50")
	failed := f.await(`(\S+) +Failed .*rolled back`, "kubectl", "crishim", "nodes")
	f.await(`(?s)(Halted [^\n]*node `+failed+` failed.*){2}`, "kubectl", "crishim", "nodes")
	f.await("rolled back", "kubectl", "get", "pods", "-n", "crishim", "-o", "jsonpath={..lastState.terminated.message}")
	f.same("the files", original, strings.ReplaceAll(f.onAll(everyFile), "/var/lib/crishim-agent\n", ""))
	f.same("the kubelets", kubelets, f.onAll(kubeletPID))
	f.onAll("rm -r /run/systemd/system/crishim.service.d; systemctl daemon-reload")
}

// installFirstRelease leaves an install for the chart to take over, and in the end to undo.
func (f *fleet) installFirstRelease() {
	program, err := os.Open(*staged + "/first-release/crishim")
	if err != nil {
		f.Fatal(err)
	}
	defer program.Close()
	if output, err := try(program, inNode(worker2, "cat >/root/crishim; chmod +x /root/crishim; /root/crishim install")...); err != nil {
		f.Fatalf("%v\n%s", err, output)
	}
}

func (f *fleet) install() {
	f.helm("1.0.0", "rollout.attempt=2,installArgs={--timeout=2m}")
	first := f.await(`(\S+) +Installing`, "kubectl", "crishim", "nodes")
	run(f.T, inNode(first, `kill -9 $(pgrep -fx '/crishim-agent run')`)...)
	f.awaitAll("v1.0.0", "observe")
}

func (f *fleet) enforce() {
	processes := f.onAll(kubeletPID + ";" + shimPID)
	broken := kube.NewPod("foreign", "/app/arm64")
	broken.Spec.RestartPolicy = corev1.RestartPolicyAlways
	f.pods.Create(kube.NewDeployment(broken, 1))
	f.await(`deployment/foreign +observe +explain +WrongArchitecture +1 `, "kubectl", "crishim", "report")
	f.helm("1.0.0", "config.mode=enforce")
	f.awaitAll("v1.0.0", "enforce")
	run(f.T, "kubectl", "delete", "pods", "-n", f.pods.Name, "-l", "app=foreign", "--wait=false")
	f.await(`Warning +WrongArchitecture +pod/foreign-`, "kubectl", "get", "events", "-n", f.pods.Name)
	run(f.T, "kubectl", "delete", "deployment", "foreign", "-n", f.pods.Name)
	f.same("the kubelets and shims", processes, f.onAll(kubeletPID+";"+shimPID))

	address := run(f.T, "kubectl", "get", "pods", "-n", "crishim", "--field-selector", "spec.nodeName="+worker, "-o", "jsonpath={.items[0].metadata.name}")
	f.await(`(?s)\ncrishim_kubelet_connected 1\n.*crishim_agent_state\{state="Installed"\} 1`,
		"kubectl", "get", "--raw", "/api/v1/namespaces/crishim/pods/"+address+":9465/proxy/metrics")
	for _, kB := range strings.Fields(f.onAll(`awk '/VmHWM/ { print $2 }' /proc/$(pgrep -fx '/crishim-agent run')/status`)) {
		f.Logf("an agent's peak resident memory: %s KiB", kB)
		if size, _ := strconv.Atoi(kB); size == 0 || size > 30<<10 {
			f.Error("that is not under 30 MiB")
		}
	}
}

func (f *fleet) badConfig() {
	const state = "cat /etc/crishim/config.yaml;" + shimPID
	before := f.onAll(state)
	f.helm("1.0.0", "config.nodeFaultGrace=soon")
	f.await(`(?s)(Failed +v1.0.0 +enforce [^\n]*nothing was changed.*){3}`, "kubectl", "crishim", "nodes")
	f.same("the files and shims", before, f.onAll(state))
	f.helm("1.0.0", "config.nodeFaultGrace=0s")
	f.awaitAll("v1.0.0", "enforce")
}

func (f *fleet) failUpgrade() {
	f.helm("1.1.0", "rollout.settleTime=30s")
	first := f.await(`(\S+) +Installing +v1.1.0 `, "kubectl", "crishim", "nodes")
	// The installer has ended, so it is the agent that must notice.
	f.await(`\Anone\z`, inNode(first, "pgrep -f 'crishim [i]nstall' || echo none")...)
	run(f.T, inNode(first, "kill -9 $("+shimPID+")")...)
	f.await(first+` +Failed +v1.0.0 +enforce .*rolled back`, "kubectl", "crishim", "nodes")
	f.await(`(?s)(Halted +v1.0.0 .*){2}`, "kubectl", "crishim", "nodes")
}

func (f *fleet) upgradeDuringPull() {
	kubelets := f.onAll(kubeletPID)
	pull := f.startSlowPull()
	f.helm("1.1.0", "rollout.settleTime=2s")
	f.awaitAll("v1.1.0", "enforce")
	pull()
	f.same("the kubelets", kubelets, f.onAll(kubeletPID))
}

func (f *fleet) drift() {
	shell(f.T, `sed -i 's|/run/crishim/crishim.sock|/run/containerd/containerd.sock|' /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env`)
	f.await("crishim.sock", onWorker("cat /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env")...)
	f.awaitAll("v1.1.0", "enforce")
}

func (f *fleet) breakNode() {
	shell(f.T, "mv /opt/cni/bin /opt/cni/away")
	for i := range 4 {
		f.pods.Create(kube.NewPod("stuck-" + strconv.Itoa(i)))
	}
	state := []string{"kubectl", "get", "node", worker, "-o", `jsonpath={.status.conditions[?(@.type=="CrishimNodeBroken")].status} {.spec.taints[*].key}`}
	f.await(`\ATrue crishim/broken\z`, state...)
	shell(f.T, "mv /opt/cni/away /opt/cni/bin")
	f.await(`\AFalse\z`, state...)
}
