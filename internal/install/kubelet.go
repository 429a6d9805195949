package install

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"strings"

	"github.com/crishim/crishim/internal/sys/endpoint"
)

const (
	kubeadmFlags    = "/var/lib/kubelet/kubeadm-flags.env"
	kubeadmConfig   = "/var/lib/kubelet/config.yaml"
	kubeadmInstance = "/var/lib/kubelet/instance-config.yaml"
)

// LayoutError says that crishim cannot tell how this node configures its
// kubelet, or cannot change that safely.
type LayoutError struct{ Cause string }

func (e *LayoutError) Error() string { return e.Cause }

func unknownLayout(format string, args ...any) error {
	return &LayoutError{Cause: fmt.Sprintf(format, args...)}
}

// launch is how the service manager starts the kubelet.
type launch struct {
	// service is the one that starts it.
	service string
	args    []string
	// sources are the files and settings that args come from.
	sources []string
	env     map[string]string
	// command is the Windows setting that holds the command line. It is empty where flags cannot be added.
	command string
	// override has no path where there is no such way.
	override override
	// regenerated starts the paths of the files that the platform writes anew at each boot.
	regenerated []string
}

// override is a file of crishim's own that wins over every other source. The endpoint goes between its two parts.
type override struct{ path, before, after string }

// kubelet is the kubelet's configuration as it would read it at its next start.
type kubelet struct {
	launch
	// config is the file that --config names, if it exists, and configs is every
	// configuration file, that one too.
	config  string
	configs []string
	// beforeJoin says that kubeadm has yet to write its files.
	beforeJoin bool
	endpoint   endpoint.Endpoint
	// source is empty if the endpoint is the kubelet's default.
	source string
	// health is the host:port of the health check, or empty if that is off.
	health string
}

// KubeletEndpoint tells which CRI endpoint the kubelet is configured with, and
// where: a file, its command line or its default. A *LayoutError means that
// crishim cannot tell. A kubelet that was not restarted may still use another.
func (n Node) KubeletEndpoint() (target endpoint.Endpoint, source string, err error) {
	found, err := n.findKubelet(&plan{tree: n.tree()})
	if err != nil {
		return endpoint.Endpoint{}, "", err
	}
	return found.endpoint, cmp.Or(found.source, "the kubelet's default"), nil
}

func (n Node) findKubelet(p *plan) (kubelet, error) {
	findLaunch := n.systemdLaunch
	if n.OS == windows {
		findLaunch = n.serviceLaunch
	}
	started, err := findLaunch(p)
	if err != nil {
		return kubelet{}, err
	}
	k := kubelet{launch: started}
	if err := n.findConfigs(p, &k); err != nil {
		return k, err
	}
	values := map[string]string{runtimeKey: n.containerd().String(), "healthzBindAddress": "127.0.0.1", "healthzPort": "10248"}
	for _, file := range k.configs {
		stated, err := readConfig(p, file, values)
		if err != nil {
			return k, err
		}
		if stated {
			k.source = file
		}
	}
	for flag, key := range map[string]string{runtimeFlag: runtimeKey, "--healthz-bind-address": "healthzBindAddress", "--healthz-port": "healthzPort"} {
		if value, found := flagValue(k.args, flag); found {
			values[key] = value
		}
	}
	if _, found := flagValue(k.args, runtimeFlag); found {
		k.source = "the kubelet's flag " + runtimeFlag
	}
	if values["healthzPort"] != "0" {
		k.health = net.JoinHostPort(values["healthzBindAddress"], values["healthzPort"])
	}
	if instance := n.onNode(kubeadmInstance); p.tree.exists(instance) {
		// The kubelet never reads it; kubeadm merges it in at each upgrade.
		k.configs = append(k.configs, instance)
	}
	if k.endpoint, err = n.parseEndpoint(values[runtimeKey]); err != nil {
		return k, unknownLayout("%s: %v", k.source, err)
	}
	return k, nil
}

// readConfig overwrites values with those that a file states.
func readConfig(p *plan, file string, values map[string]string) (statesEndpoint bool, err error) {
	text, _, err := p.text(file)
	if err != nil {
		return false, err
	}
	config, err := parseConfig(text)
	if err != nil {
		return false, unknownLayout("%s: %v", file, err)
	}
	for key := range values {
		values[key] = cmp.Or(configValue(config, key), values[key])
	}
	return configValue(config, runtimeKey) != "", nil
}

func (n Node) findConfigs(p *plan, k *kubelet) error {
	_, hasFlag := flagValue(k.args, runtimeFlag)
	if file, _ := flagValue(k.args, "--config"); file != "" {
		switch file = n.onNode(file); {
		case isAbsolute(file) && p.tree.exists(file):
			k.config, k.configs = file, []string{file}
		case hasFlag:
		case file == n.onNode(kubeadmConfig):
			k.beforeJoin = true
		default:
			return unknownLayout("the kubelet's configuration %s was not found", file)
		}
	}
	dir, _ := flagValue(k.args, "--config-dir")
	if dir == "" {
		return nil
	}
	if dir = n.onNode(dir); !isAbsolute(dir) {
		return unknownLayout("the kubelet's --config-dir %s is not an absolute path", dir)
	}
	dropIns, err := configDropIns(p.tree, dir)
	k.configs = append(k.configs, dropIns...)
	return err
}

// configDropIns walks a directory in the kubelet's order, in which later files win.
func configDropIns(t tree, dir string) ([]string, error) {
	entries, err := t.list(dir)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() {
			nested, err := configDropIns(t, name)
			if err != nil {
				return nil, err
			}
			files = append(files, nested...)
		} else if path.Ext(name) == ".conf" {
			files = append(files, name)
		}
	}
	return files, nil
}

// onNode gives each file one name: with slashes, and on Windows with a drive.
func (n Node) onNode(file string) string {
	if n.OS != windows {
		return path.Clean(file)
	}
	file = path.Clean(strings.ReplaceAll(file, `\`, "/"))
	switch {
	case hasDrive(file):
		return strings.ToUpper(file[:1]) + file[1:]
	case strings.HasPrefix(file, "/"):
		return systemDrive() + file
	default:
		return file
	}
}

func isAbsolute(file string) bool { return path.IsAbs(file) || hasDrive(file) }

func isKubelet(word string) bool {
	name := path.Base(strings.ToLower(strings.ReplaceAll(word, `\`, "/")))
	return name == "kubelet" || name == "kubelet.exe"
}

func (n Node) parseEndpoint(text string) (endpoint.Endpoint, error) {
	parsed, err := endpoint.Parse(text)
	switch {
	case err != nil:
		return parsed, err
	case n.OS == windows && !parsed.Pipe:
		return parsed, fmt.Errorf("endpoint %q is not a named pipe", text)
	case n.OS != windows && !path.IsAbs(parsed.Path):
		return parsed, fmt.Errorf("endpoint %q is not a socket with an absolute path", text)
	case strings.ContainsFunc(parsed.Path, func(r rune) bool { return r < ' ' || r == '"' }):
		return parsed, fmt.Errorf("endpoint %q holds a quote or a control character", text)
	default:
		return parsed, nil
	}
}

// sameEndpoint compares names only, because the node may be an image.
func sameEndpoint(a, b endpoint.Endpoint) bool {
	if a.Pipe || b.Pipe {
		return a.Same(b)
	}
	return strings.Replace(a.Path, "/var/run/", "/run/", 1) == strings.Replace(b.Path, "/var/run/", "/run/", 1)
}

func names(text string, target endpoint.Endpoint) bool {
	parsed, err := endpoint.Parse(text)
	return err == nil && sameEndpoint(parsed, target)
}
