//go:build linux && detector

// Package detector runs examples/node-problem-detector.json against the real node-problem-detector.
package detector

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func TestMain(m *testing.M) { node.Main(m, "node-problem-detector") }

func TestABrokenNodeBecomesACondition(t *testing.T) {
	n := node.Kubernetes(t)
	example, err := os.ReadFile(node.Checkout() + "/examples/node-problem-detector.json")
	if err != nil {
		t.Fatal(err)
	}
	// The node shares the machine's /usr, so the binary cannot be where install puts it.
	config := t.TempDir() + "/crishim.json"
	n.WriteFile(config, strings.Replace(string(example), "/usr/local/bin/crishim", node.Binary(), 1))
	detector := exec.CommandContext(t.Context(), "nodeproblemdetector", "--config.custom-plugin-monitor="+config,
		"--apiserver-override="+n.URL+"?inClusterConfig=false&auth="+os.Getenv("KUBECONFIG"),
		"--hostname-override="+n.NodeName, "--port=0", "--prometheus-port=0")
	detector.Stderr = os.Stderr
	if err := detector.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = detector.Wait() })

	wantCondition := func(status corev1.ConditionStatus, reason, mention string) {
		t.Helper()
		kube.Eventually(t, "the condition to be "+string(status), func() error {
			var own corev1.Node
			if err := n.Get("/api/v1/nodes/"+n.NodeName, &own); err != nil {
				return err
			}
			for _, c := range own.Status.Conditions {
				if c.Type == "CannotStartPods" && c.Status == status && c.Reason == reason && strings.Contains(c.Message, mention) {
					t.Log(c.Message)
					return nil
				}
			}
			return fmt.Errorf("the Node has %+v", own.Status.Conditions)
		})
	}
	wantCondition(corev1.ConditionFalse, "PodsCanStart", "")

	repair := n.BreakCNI()
	pods := n.Namespace(t)
	for i := range 3 {
		pods.Create(kube.NewPod(fmt.Sprint("pod-", i)))
	}
	wantCondition(corev1.ConditionTrue, "NodeBroken", "CNIPluginNotFound")

	repair()
	wantCondition(corev1.ConditionFalse, "PodsCanStart", "")
}
