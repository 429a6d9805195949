//go:build kind

package kind

import (
	"strings"
	"testing"

	"github.com/crishim/crishim/test/podcase"
)

// The tests here run on the cluster of examples/kind/cluster.yaml.

func TestShimmedKubelets(t *testing.T) {
	connect(t)
	for _, node := range []string{"crishim-control-plane", worker} {
		config := run(t, "kubectl", "get", "--raw", "/api/v1/nodes/"+node+"/proxy/configz")
		if !strings.Contains(config, `"containerRuntimeEndpoint":"unix:///run/crishim/crishim.sock"`) {
			t.Errorf("the kubelet of %s does not use the shim: %s", node, config)
		}
	}
}

func TestShimmedPodCases(t *testing.T) {
	cluster := connect(t)
	topics, err := podcase.Load("../e2e/cases")
	if err != nil {
		t.Fatal(err)
	}
	images, err := podcase.Images(topics)
	if err != nil {
		t.Fatal(err)
	}
	loadImages(t, images...)
	podcase.Run(t, cluster, "kind", topics)
}
