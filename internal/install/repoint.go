package install

import (
	"slices"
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
func (k kubelet) repoint(p *plan, from, to endpoint.Endpoint, mayEdit func(path string) bool) error {
	return k.eachSource(func(path string, as kind) error {
		if path == k.override.path || !mayEdit(path) {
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

// mayEdit is false for a file that a package owns or a boot writes anew: an edit there would not last.
func (k kubelet) mayEdit(path string) bool {
	fixed := append([]string{"/usr/lib/", "/usr/share/", "/lib/"}, k.regenerated...)
	return !slices.ContainsFunc(fixed, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// pointAtShim plans the kubelet's changes, and proves them by reading the
// planned files as the kubelet would.
func (n Node) pointAtShim(p *plan, k kubelet, previous endpoint.Endpoint) (err error) {
	if k.override.path != "" {
		// An earlier override has a copy of the command, which may have changed beneath it.
		if err := p.set(k.override.path, kindOverride, content{}); err != nil {
			return err
		}
	}
	if err := k.repoint(p, previous, n.shim(), k.mayEdit); err != nil {
		return err
	}
	if k.beforeJoin {
		p.note("kubeadm has not written its files yet. Set nodeRegistration.criSocket (or --cri-socket) to %s when this node joins.", n.shim())
	}
	if slices.Contains(k.regenerated, gceHome) {
		p.note("On GCE a boot can discard /etc, and the install with it. Run install from the node's start-up script, or use the Helm chart.")
	}
	if k, err = n.findKubelet(p); err != nil || sameEndpoint(k.endpoint, n.shim()) {
		return err
	}
	if k.beforeJoin && k.command == "" && k.override.path == "" {
		return nil
	}
	if err := n.stateEndpoint(p, k); err != nil {
		return err
	}
	if k, err = n.findKubelet(p); err != nil || sameEndpoint(k.endpoint, n.shim()) {
		return err
	}
	return unknownLayout("the endpoint comes from %s, written in a way that crishim cannot change", k.source)
}

// stateEndpoint is for a kubelet that uses its default endpoint, or one from a file that cannot be edited.
func (n Node) stateEndpoint(p *plan, k kubelet) error {
	switch {
	case k.source == "" && k.config != "" && k.mayEdit(k.config):
		return p.insert(k.config, kindConfig, func(text string) (string, string, error) { return setInConfig(text, n.shim().String()) })
	case k.override.path != "":
		return p.set(k.override.path, kindOverride, fileOf([]byte(k.override.before+n.shim().String()+k.override.after), 0o644))
	case k.source == "" && k.command != "":
		return p.insert(k.command, kindFlags, func(line string) (string, string, error) {
			added, end := " "+runtimeFlag+"="+n.shim().String(), len(strings.TrimRight(line, " "))
			return line[:end] + added + line[end:], added, nil
		})
	}
	return nil
}

// insert is edit for an editor that adds text, which uninstall has to find again.
func (p *plan) insert(path string, as kind, editor func(text string) (changed, added string, err error)) error {
	var added string
	err := p.edit(path, as, func(text string) (changed string, err error) {
		changed, added, err = editor(text)
		return changed, err
	})
	if planned := p.find(path); planned != nil {
		planned.added = added
	}
	return err
}
