package install

import (
	"strings"

	"github.com/crishim/crishim/internal/sys/endpoint"
)

// eachSource calls visit for every file and setting that can state an endpoint.
func (k kubelet) eachSource(visit func(path string, as kind) error) error {
	for _, source := range k.sources {
		if err := visit(source, kindFlags); err != nil {
			return err
		}
	}
	for _, config := range k.configs {
		if err := visit(config, kindConfig); err != nil {
			return err
		}
	}
	return nil
}

// repoint plans to replace every mention of one endpoint with another. That
// includes mentions which a flag overrides today, and an image service at the
// same endpoint.
func (k kubelet) repoint(p *plan, from, to endpoint.Endpoint) error {
	return k.eachSource(func(path string, as kind) error {
		if path == kubeletDropIn {
			return nil
		}
		return p.edit(path, as, func(text string) (string, error) {
			places, err := findPlaces(text, as)
			return replacePlaces(text, places, func(i int, old string) string {
				if !names(k.substitute(places[i].value), from) {
					return ""
				}
				return spell(to.String(), old, as)
			}), err
		})
	})
}

// pointAtShim plans the kubelet's changes, and proves them by reading the
// planned files as the kubelet would.
func (n Node) pointAtShim(p *plan, k kubelet, previous endpoint.Endpoint) error {
	if err := k.repoint(p, previous, n.shim()); err != nil {
		return err
	}
	if k.beforeJoin {
		p.note("kubeadm has not written its files yet. Set nodeRegistration.criSocket (or --cri-socket) to %s when this node joins.", n.shim())
	}
	if k.source == "" {
		// Read again, because an edit may have moved the command's end.
		moved, err := n.findKubelet(p)
		if err != nil {
			return err
		}
		if moved.beforeJoin && moved.command == "" {
			return nil
		}
		if err := n.stateEndpoint(p, moved); err != nil {
			return err
		}
	}
	planned, err := n.findKubelet(p)
	if err != nil {
		return err
	}
	if !sameEndpoint(planned.endpoint, n.shim()) {
		return unknownLayout("the endpoint comes from %s, written in a way that crishim cannot change", planned.source)
	}
	for _, c := range p.changes {
		if c.kind.holdsEndpoint() && strings.HasPrefix(c.path, "/run/") {
			return unknownLayout("the endpoint is in %s, which is made anew at each boot", c.path)
		}
	}
	return nil
}

// stateEndpoint is for a kubelet that uses its default endpoint.
func (n Node) stateEndpoint(p *plan, k kubelet) error {
	path, as := k.config, kindConfig
	if path == "" {
		path, as = k.command, kindFlags
	}
	var added string
	err := p.edit(path, as, func(text string) (changed string, err error) {
		if as == kindConfig {
			changed, added, err = setInConfig(text, n.shim().String())
			return changed, err
		}
		added = " " + runtimeFlag + "=" + n.shim().String()
		return text[:k.commandEnd] + added + text[k.commandEnd:], nil
	})
	if planned := p.find(path); planned != nil {
		planned.added = added
	}
	return err
}
