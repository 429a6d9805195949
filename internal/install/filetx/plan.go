package filetx

import (
	"fmt"
	"path"
	"slices"
)

// Kind says how a path is read and how it is put back.
type Kind string

// The kinds.
const (
	// KindShim is crishim's binary or part of its service.
	KindShim Kind = "shim"
	// KindOrder is crishim's drop-in for the kubelet's unit.
	KindOrder Kind = "order"
	// KindDependencies is the list of services that start before a Windows kubelet.
	KindDependencies Kind = "dependencies"
	// KindFlags holds the kubelet's flags, and kindConfig its configuration.
	KindFlags  Kind = "flags"
	KindConfig Kind = "config"
	// KindOverride is a file of crishim's own that gives the kubelet its endpoint.
	KindOverride Kind = "override"
	// KindSettings is the shim's configuration, which is the admin's and outlives an uninstall.
	KindSettings Kind = "settings"
)

// IsOurs tells a file that crishim makes, as opposed to one that it edits.
func (k Kind) IsOurs() bool { return k == KindShim || k == KindOrder || k == KindOverride }

// HoldsEndpoint tells a file whose change takes a restart of the kubelet.
func (k Kind) HoldsEndpoint() bool { return k == KindFlags || k == KindConfig || k == KindOverride }

// Change is one planned write.
type Change struct {
	Path          string
	Kind          Kind
	Before, After Content
	// Added is text that was inserted, as opposed to put in another's place.
	Added string
}

// Plan is a tree as it will be once its changes are written.
type Plan struct {
	Tree    Tree
	Changes []*Change
	Notes   []string
}

func (p *Plan) find(path string) *Change {
	if i := slices.IndexFunc(p.Changes, func(c *Change) bool { return c.Path == path }); i >= 0 {
		return p.Changes[i]
	}
	return nil
}

// Read gives a path's content as it will be.
func (p *Plan) Read(path string, as Kind) (Content, error) {
	if planned := p.find(path); planned != nil {
		return planned.After, nil
	}
	return p.Tree.Read(path, as)
}

// Set plans a path's content. What is already so is no change.
func (p *Plan) Set(path string, as Kind, after Content) error {
	if planned := p.find(path); planned != nil {
		planned.After = after
		p.Changes = slices.DeleteFunc(p.Changes, func(c *Change) bool { return c.Before.Equal(c.After) })
		return nil
	}
	before, err := p.Tree.Read(path, as)
	if err == nil && !before.Equal(after) {
		p.Changes = append(p.Changes, &Change{Path: path, Kind: as, Before: before, After: after})
	}
	return err
}

// Names lists a directory in order, with the files that are still to be made.
func (p *Plan) Names(dir string) ([]string, error) {
	entries, err := p.Tree.List(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, c := range p.Changes {
		if path.Dir(c.Path) == dir {
			names = append(names, path.Base(c.Path))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Text reads one of the kubelet's files; a missing one is empty.
func (p *Plan) Text(path string) (text string, exists bool, err error) {
	now, err := p.Read(path, KindFlags)
	if err != nil {
		return "", false, err
	}
	if text, _, err = Decode(now.Data); err != nil {
		return "", false, UnknownLayout("%s: %v", path, err)
	}
	return text, now.Exists, nil
}

// Edit plans a change to the text of a file that exists.
func (p *Plan) Edit(path string, as Kind, editor func(string) (string, error)) error {
	now, err := p.Read(path, as)
	if err != nil || !now.Exists {
		return err
	}
	if now, err = Edited(now, editor); err != nil {
		return UnknownLayout("%s: %v", path, err)
	}
	return p.Set(path, as, now)
}

// Edited changes a file's text and keeps its encoding.
func Edited(now Content, editor func(string) (string, error)) (Content, error) {
	text, encode, err := Decode(now.Data)
	if err != nil {
		return now, err
	}
	if text, err = editor(text); err != nil {
		return now, err
	}
	now.Data = encode(text)
	return now, nil
}

// Note adds a remark for the admin.
func (p *Plan) Note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// Split separates what makes the shim run from what makes the kubelet use it.
func (p *Plan) Split() (shim, kubelet []*Change) {
	for _, c := range p.Changes {
		if c.Kind == KindShim || c.Kind == KindSettings {
			shim = append(shim, c)
		} else {
			kubelet = append(kubelet, c)
		}
	}
	return shim, kubelet
}

// MovesEndpoint reports whether the changes take a restart of the kubelet.
func MovesEndpoint(changes []*Change) bool {
	return slices.ContainsFunc(changes, func(c *Change) bool { return c.Kind.HoldsEndpoint() })
}

// Insert is edit for an editor that adds text, which uninstall has to find again.
func (p *Plan) Insert(path string, as Kind, editor func(text string) (changed, added string, err error)) error {
	var added string
	err := p.Edit(path, as, func(text string) (changed string, err error) {
		changed, added, err = editor(text)
		return changed, err
	})
	if planned := p.find(path); planned != nil {
		planned.Added = added
	}
	return err
}
