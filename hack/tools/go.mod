module github.com/crishim/crishim/hack/tools

go 1.26.0

require (
	github.com/containerd/containerd/v2 v2.4.2
	sigs.k8s.io/cri-tools v1.37.0
)
