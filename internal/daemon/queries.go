package daemon

import (
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/daemon/query"
	"github.com/crishim/crishim/pkg/proxy"
)

// queryMethods are the kubelet's most frequent calls. They only read, so they are safe to repeat.
var queryMethods = []string{
	cri.RuntimeService_Version_FullMethodName,
	cri.RuntimeService_ListPodSandbox_FullMethodName, cri.RuntimeService_PodSandboxStatus_FullMethodName,
	cri.RuntimeService_ListContainers_FullMethodName, cri.RuntimeService_ContainerStatus_FullMethodName,
}

func (d *daemon) routeQueries(hooks *proxy.Hooks) {
	d.queries = query.New(d.conn, d.dialRuntime)
	if d.startup.Runtime.Pipe {
		return
	}
	for _, method := range queryMethods {
		hooks.Via[method] = d.queries
	}
}
