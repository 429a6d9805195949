package install

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/sys/endpoint"
)

// ServiceFlag tells `crishim serve` that Windows' service manager started it.
const ServiceFlag = "windows-service"

const (
	upstreamFlag   = "--runtime-endpoint"
	etcUnits       = "/etc/systemd/system/"
	packagedBinary = "/usr/bin/crishim"
)

var (
	//go:embed units/crishim.socket
	socketUnit []byte
	//go:embed units/crishim.service
	serviceUnit string
	//go:embed units/20-crishim.conf
	kubeletUnit []byte
)

func (n Node) programDir() string {
	return n.onNode(cmp.Or(os.Getenv("ProgramFiles"), `\Program Files`)) + "/crishim"
}

// binaryPath stays where an earlier install, or a package, put it.
func (n Node) binaryPath(options Options, earlier record) string {
	switch {
	case options.BinDir != "" && n.OS == windows:
		return n.onNode(options.BinDir) + "/crishim.exe"
	case options.BinDir != "":
		return path.Join(options.BinDir, "crishim")
	case n.OS == linux && n.Root == "" && options.Binary == packagedBinary:
		return packagedBinary
	case earlier.Binary != "" && earlier.Binary != packagedBinary:
		return earlier.Binary
	case n.OS == windows:
		return n.programDir() + "/crishim.exe"
	default:
		return "/usr/local/bin/crishim"
	}
}

type ownFile struct {
	path    string
	content content
}

// serviceFiles define the shim's service, each after those that it needs.
func (n Node) serviceFiles(binary string, upstream endpoint.Endpoint) []ownFile {
	if n.OS == windows {
		command := fmt.Sprintf(`"%s" serve --%s "%s=%s"`, strings.ReplaceAll(binary, "/", `\`), ServiceFlag, upstreamFlag, upstream)
		return []ownFile{{settingPath(shimService, commandSetting), fileOf([]byte(command), 0)}}
	}
	// systemd expands variables in arguments, and not in the program's path.
	argument := strings.ReplaceAll(upstreamFlag+"="+upstream.String(), "$", "$$")
	command := fmt.Sprintf("ExecStart=%s serve %s", unitWord(binary), unitWord(argument))
	service := strings.Replace(serviceUnit, "ExecStart=crishim serve", command, 1)
	return []ownFile{
		{etcUnits + "crishim.socket", fileOf(socketUnit, 0o644)},
		{etcUnits + "crishim.service", fileOf([]byte(service), 0o644)},
		{etcUnits + "sockets.target.wants/crishim.socket", content{exists: true, link: etcUnits + "crishim.socket"}},
		{etcUnits + "multi-user.target.wants/crishim.service", content{exists: true, link: etcUnits + "crishim.service"}},
	}
}

// unitWord keeps text one word of a unit's command line, free of specifiers.
func unitWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
}

// shimUpstream reads the runtime from a service that has no record.
func (n Node) shimUpstream(p *plan) endpoint.Endpoint {
	line, _, _ := p.text(settingPath(shimService, commandSetting))
	if unit, err := readService(p, "crishim.service"); n.OS == linux && err == nil {
		line = unit.execStart
	}
	text, _ := flagValue(splitWords(line, n.OS), upstreamFlag)
	if upstream, err := n.parseEndpoint(text); err == nil {
		return upstream
	}
	return n.containerd()
}

func orderDropIn(service string) string { return etcUnits + service + ".service.d/20-crishim.conf" }

// orderKubelet makes the shim start before the service that runs the kubelet.
func (n Node) orderKubelet(p *plan, service string) error {
	if n.OS != windows {
		return p.set(orderDropIn(service), kindOrder, fileOf(kubeletUnit, 0o644))
	}
	return p.edit(settingPath(kubeletService, dependenciesSetting), kindDependencies, func(list string) (string, error) {
		if slices.ContainsFunc(strings.Split(list, "\n"), isShimService) {
			return list, nil
		}
		return list + shimService + "\n", nil
	})
}

func withoutShimDependency(list string) (string, error) {
	return strings.Join(slices.DeleteFunc(strings.Split(list, "\n"), isShimService), "\n"), nil
}

func isShimService(name string) bool { return strings.EqualFold(name, shimService) }
