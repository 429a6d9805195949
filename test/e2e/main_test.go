//go:build linux

// Package e2e tests crishim under a real kubelet.
package e2e

import (
	"slices"
	"testing"

	"github.com/crishim/crishim/test/node"
	"github.com/crishim/crishim/test/podcase"
)

func TestMain(m *testing.M) { node.Main(m) }

func TestPodCases(t *testing.T) {
	n := node.Kubernetes(t)
	topics, err := podcase.Load("cases")
	if err != nil {
		t.Fatal(err)
	}
	podcase.RequireFixes(t, slices.DeleteFunc(slices.Clone(topics), func(topic podcase.Topic) bool { return topic.Name == "sysctls" }))
	images, err := podcase.Images(topics)
	if err != nil {
		t.Fatal(err)
	}
	for _, described := range images {
		n.OfferImage(described)
	}
	podcase.Run(t, n.Cluster, node.Stack(), topics)
}
