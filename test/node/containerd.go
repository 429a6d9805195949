//go:build linux

package node

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/crishim/crishim/test/image"
)

const (
	// CNIConfig is the node's only network configuration.
	CNIConfig = "/etc/cni/net.d/10-node.conflist"

	containerdConfig = "/etc/containerd/config.toml"
	registryAddress  = "127.0.0.1:5000"
)

// ContainerdConfig is what a test adds to containerd's configuration.
type ContainerdConfig struct {
	// Handlers are offered beside "runc", the default.
	Handlers []Handler
	// CRI is TOML for the table of CRI runtime settings, such as "enable_unprivileged_ports = false".
	CRI string
	// CNI is TOML for the table of CNI settings, such as "max_conf_num = 2".
	CNI string
	// Extra is TOML for the end of the file.
	Extra string
}

// Handler is a runtime handler.
type Handler struct {
	Name string
	// Type defaults to io.containerd.runc.v2.
	Type string
	// Binary is the OCI runtime. It defaults to the stack's.
	Binary string
	// Settings and Options are TOML for the handler's table and for its options.
	Settings, Options string
}

// ContainerdDaemon controls containerd.
type ContainerdDaemon struct{ Daemon }

// Start starts or restarts containerd and waits until it answers. Containers keep running.
func (c ContainerdDaemon) Start(config ContainerdConfig) {
	c.node.t.Helper()
	c.node.disturb()
	c.node.startContainerd(config)
}

// Version is containerd's version, such as "2.4.2".
func (c ContainerdDaemon) Version() string {
	c.node.t.Helper()
	text, _ := c.node.Run("containerd", "--version")
	fields := strings.Fields(text)
	if len(fields) < 3 {
		c.node.t.Fatalf("containerd --version printed %q", text)
	}
	return strings.TrimPrefix(fields[2], "v")
}

var containerdTemplate = template.Must(template.New("").Parse(`
{{- $runtime := "plugins.'io.containerd.cri.v1.runtime'"}}{{$images := "plugins.'io.containerd.cri.v1.images'"}}
{{- if .Old}}{{$runtime = "plugins.'io.containerd.grpc.v1.cri'"}}{{$images = $runtime}}{{end -}}
version = {{if .Old}}2{{else}}3{{end}}

[plugins.'io.containerd.internal.v1.opt']
path = "/var/lib/containerd/opt"

[{{$runtime}}]
restrict_oom_score_adj = true
{{if .Old}}sandbox_image = "{{.Pause}}"{{end}}
{{.CRI}}

[{{$runtime}}.cni]
{{if .Old}}bin_dir = "{{.Plugins}}"{{else}}bin_dirs = ["{{.Plugins}}"]{{end}}
{{.CNI}}

[{{$images}}.registry]
config_path = "/etc/containerd/certs.d"
{{if not .Old}}
[{{$images}}.pinned_images]
sandbox = "{{.Pause}}"
{{end}}
{{range .Handlers}}
[{{$runtime}}.containerd.runtimes.{{.Name}}]
runtime_type = "{{.Type}}"
{{.Settings}}
[{{$runtime}}.containerd.runtimes.{{.Name}}.options]
{{with .Binary}}BinaryName = "{{.}}"{{end}}
{{.Options}}
{{end}}
{{.Extra}}
`))

const cniNetwork = `{"cniVersion": "1.0.0", "name": "node", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isGateway": true, "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.201.0.0/22"}]]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}
]}
`

func (n *Node) startContainerd(config ContainerdConfig) {
	n.t.Helper()
	modified := !reflect.DeepEqual(config, ContainerdConfig{})
	config.Handlers = append([]Handler{{Name: "runc"}}, config.Handlers...)
	for i := range config.Handlers {
		handler := &config.Handlers[i]
		if handler.Type == "" && Stack() == "crun" {
			handler.Binary = cmp.Or(handler.Binary, "crun")
		}
		handler.Type = cmp.Or(handler.Type, "io.containerd.runc.v2")
	}
	var text strings.Builder
	n.must(containerdTemplate.Execute(&text, struct {
		ContainerdConfig
		Old            bool
		Pause, Plugins string
	}{config, strings.HasPrefix(n.Containerd.Version(), "1."), image.Pause, filepath.Dir(n.Tool("cni/bridge"))}))
	n.must(writeFile(containerdConfig, text.String()))
	n.must(writeFile(CNIConfig, cniNetwork))
	for _, host := range []string{"_default", image.Domain} {
		n.must(writeFile("/etc/containerd/certs.d/"+host+"/hosts.toml", fmt.Sprintf("server = %[1]q\n[host.%[1]q]\n", "http://"+registryAddress)))
	}
	_, err := registry()
	n.must(err)
	n.must(containerd.start(exec.Command("containerd", "--config", containerdConfig), modified))
	containerd.await(n.t, func() error { return runtimeReady(ContainerdSocket) })
}

// Tool finds a file that hack/install-tools has provided, such as "cni/bridge".
func (n *Node) Tool(name string) string {
	n.t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv(toolsVariable)) {
		if _, err := os.Stat(dir + "/" + name); err == nil {
			return dir + "/" + name
		}
	}
	n.t.Fatalf("no %s in %s", name, os.Getenv(toolsVariable))
	return ""
}

var registry = sync.OnceValues(func() (*image.Registry, error) {
	images, err := image.NewRegistry()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", registryAddress)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: images, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends with the node.
	return images, nil
})

// OfferImage puts an image in the node's registry, from which pods can pull it, and returns its name.
func (n *Node) OfferImage(described image.Image) string {
	n.t.Helper()
	images, err := registry()
	n.must(err)
	n.must(images.Add(described))
	return described.Ref()
}

// HoldPulls keeps the pulls from the node's registry in flight, at most until the test ends.
func (n *Node) HoldPulls() *image.Hold {
	n.t.Helper()
	images, err := registry()
	n.must(err)
	hold := images.HoldBlobs()
	n.t.Cleanup(hold.Release)
	return hold
}

// ImportImage offers an image, has containerd pull it, and returns its name.
func (n *Node) ImportImage(described image.Image) string {
	n.t.Helper()
	ref := n.OfferImage(described)
	n.Direct().Pull(ref)
	return ref
}

func (n *Node) pullStandardImages() {
	n.t.Helper()
	direct := n.Direct()
	for _, ref := range []string{image.Pause, image.Box, image.Web, image.NoCommand, image.GhostUser} {
		direct.Pull(ref)
	}
}
