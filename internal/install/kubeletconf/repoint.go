package kubeletconf

import (
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/install/filetx"
	"github.com/crishim/crishim/internal/sys/endpoint"
)

// eachSource calls visit for every file and setting that can state an endpoint.
func (k Kubelet) eachSource(visit func(path string, as filetx.Kind) error) error {
	for _, source := range k.sources {
		if err := visit(source, filetx.KindFlags); err != nil {
			return err
		}
	}
	for _, config := range k.configs {
		if err := visit(config, filetx.KindConfig); err != nil {
			return err
		}
	}
	return nil
}

// Repoint plans to replace every mention of one endpoint with another. That
// includes mentions which a flag overrides today, and an image service at the
// same endpoint.
func (k Kubelet) Repoint(p *filetx.Plan, from, to endpoint.Endpoint, mayEdit func(path string) bool) error {
	return k.eachSource(func(path string, as filetx.Kind) error {
		if path == k.override.path || !mayEdit(path) {
			return nil
		}
		return p.Edit(path, as, func(text string) (string, error) {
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
func (k Kubelet) mayEdit(path string) bool {
	fixed := append([]string{"/usr/lib/", "/usr/share/", "/lib/"}, k.regenerated...)
	return !slices.ContainsFunc(fixed, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// PointAtShim plans the kubelet's changes, and proves them by reading the
// planned files as the kubelet would.
func (n Node) PointAtShim(p *filetx.Plan, k Kubelet, previous endpoint.Endpoint) (err error) {
	if k.override.path != "" {
		// An earlier override has a copy of the command, which may have changed beneath it.
		if err := p.Set(k.override.path, filetx.KindOverride, filetx.Content{}); err != nil {
			return err
		}
	}
	if err := k.Repoint(p, previous, n.Shim(), k.mayEdit); err != nil {
		return err
	}
	if k.BeforeJoin {
		p.Note("kubeadm has not written its files yet. Set nodeRegistration.criSocket (or --cri-socket) to %s when this node joins.", n.Shim())
	}
	if slices.Contains(k.regenerated, GCEHome) {
		p.Note("On GCE a boot can discard /etc, and the install with it. Run install from the node's start-up script, or use the Helm chart.")
	}
	if k, err = n.FindKubelet(p); err != nil || SameEndpoint(k.Endpoint, n.Shim()) {
		return err
	}
	if k.BeforeJoin && k.command == "" && k.override.path == "" {
		return nil
	}
	if err := n.stateEndpoint(p, k); err != nil {
		return err
	}
	if k, err = n.FindKubelet(p); err != nil || SameEndpoint(k.Endpoint, n.Shim()) {
		return err
	}
	return filetx.UnknownLayout("the endpoint comes from %s, written in a way that crishim cannot change", k.Source)
}

// stateEndpoint is for a kubelet that uses its default endpoint, or one from a file that cannot be edited.
func (n Node) stateEndpoint(p *filetx.Plan, k Kubelet) error {
	switch {
	case k.Source == "" && k.config != "" && k.mayEdit(k.config):
		return p.Insert(k.config, filetx.KindConfig, func(text string) (string, string, error) { return setInConfig(text, n.Shim().String()) })
	case k.override.path != "":
		return p.Set(k.override.path, filetx.KindOverride, filetx.FileOf([]byte(k.override.before+n.Shim().String()+k.override.after), 0o644))
	case k.Source == "" && k.command != "":
		return p.Insert(k.command, filetx.KindFlags, func(line string) (string, string, error) {
			added, end := " "+runtimeFlag+"="+n.Shim().String(), len(strings.TrimRight(line, " "))
			return line[:end] + added + line[end:], added, nil
		})
	}
	return nil
}
