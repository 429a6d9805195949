package install

import (
	"fmt"
	"path"
	"slices"
)

// kind says how a path is read and how it is put back.
type kind string

const (
	// kindShim is crishim's binary or part of its service.
	kindShim kind = "shim"
	// kindOrder is crishim's drop-in for the kubelet's unit.
	kindOrder kind = "order"
	// kindDependencies is the list of services that start before a Windows kubelet.
	kindDependencies kind = "dependencies"
	// kindFlags holds the kubelet's flags, and kindConfig its configuration.
	kindFlags  kind = "flags"
	kindConfig kind = "config"
	// kindOverride is a file of crishim's own that gives the kubelet its endpoint.
	kindOverride kind = "override"
	// kindSettings is the shim's configuration, which is the admin's and outlives an uninstall.
	kindSettings kind = "settings"
)

func (k kind) isOurs() bool { return k == kindShim || k == kindOrder || k == kindOverride }

func (k kind) holdsEndpoint() bool { return k == kindFlags || k == kindConfig || k == kindOverride }

// change is one planned write.
type change struct {
	path          string
	kind          kind
	before, after content
	// added is text that was inserted, as opposed to put in another's place.
	added string
}

// plan is a tree as it will be once its changes are written.
type plan struct {
	tree    tree
	changes []*change
	notes   []string
}

func (p *plan) find(path string) *change {
	if i := slices.IndexFunc(p.changes, func(c *change) bool { return c.path == path }); i >= 0 {
		return p.changes[i]
	}
	return nil
}

func (p *plan) read(path string, as kind) (content, error) {
	if planned := p.find(path); planned != nil {
		return planned.after, nil
	}
	return p.tree.read(path, as)
}

func (p *plan) set(path string, as kind, after content) error {
	if planned := p.find(path); planned != nil {
		planned.after = after
		p.changes = slices.DeleteFunc(p.changes, func(c *change) bool { return c.before.equal(c.after) })
		return nil
	}
	before, err := p.tree.read(path, as)
	if err == nil && !before.equal(after) {
		p.changes = append(p.changes, &change{path: path, kind: as, before: before, after: after})
	}
	return err
}

// names lists a directory in order, with the files that are still to be made.
func (p *plan) names(dir string) ([]string, error) {
	entries, err := p.tree.list(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, c := range p.changes {
		if path.Dir(c.path) == dir {
			names = append(names, path.Base(c.path))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// text reads one of the kubelet's files; a missing one is empty.
func (p *plan) text(path string) (text string, exists bool, err error) {
	now, err := p.read(path, kindFlags)
	if err != nil {
		return "", false, err
	}
	if text, _, err = decode(now.data); err != nil {
		return "", false, unknownLayout("%s: %v", path, err)
	}
	return text, now.exists, nil
}

// edit plans a change to the text of a file that exists.
func (p *plan) edit(path string, as kind, editor func(string) (string, error)) error {
	now, err := p.read(path, as)
	if err != nil || !now.exists {
		return err
	}
	if now, err = edited(now, editor); err != nil {
		return unknownLayout("%s: %v", path, err)
	}
	return p.set(path, as, now)
}

func edited(now content, editor func(string) (string, error)) (content, error) {
	text, encode, err := decode(now.data)
	if err != nil {
		return now, err
	}
	if text, err = editor(text); err != nil {
		return now, err
	}
	now.data = encode(text)
	return now, nil
}

func (p *plan) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// split separates what makes the shim run from what makes the kubelet use it.
func (p *plan) split() (shim, kubelet []*change) {
	for _, c := range p.changes {
		if c.kind == kindShim || c.kind == kindSettings {
			shim = append(shim, c)
		} else {
			kubelet = append(kubelet, c)
		}
	}
	return shim, kubelet
}

func movesEndpoint(changes []*change) bool {
	return slices.ContainsFunc(changes, func(c *change) bool { return c.kind.holdsEndpoint() })
}
