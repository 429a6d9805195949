package install

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const recordFormat = 1

// record is what uninstall needs. It is written before the first change, so
// that either command can finish what a crash cut short.
type record struct {
	Format int `json:"format"`
	// Unfinished is set while the services may not match the files.
	Unfinished bool `json:"unfinished,omitempty"`
	// KubeletOwed is set from before the kubelet's files change until it has restarted.
	KubeletOwed bool `json:"kubeletOwed,omitempty"`
	// Previous is the kubelet's endpoint without crishim, and Upstream the shim's.
	Previous     string  `json:"previousEndpoint"`
	Upstream     string  `json:"upstream"`
	Binary       string  `json:"binary"`
	BinarySHA256 string  `json:"binarySHA256"`
	Files        []entry `json:"files"`
	// Directories did not exist before.
	Directories []string `json:"directories,omitempty"`
}

// entry is one changed path. With neither Backup nor Link it did not exist before.
type entry struct {
	Path string `json:"path"`
	Kind kind   `json:"kind"`
	// Backup names the original's copy in the record's directory.
	Backup string      `json:"backup,omitempty"`
	Mode   fs.FileMode `json:"mode,omitempty"`
	Link   string      `json:"link,omitempty"`
	// SHA256 is that of the file as install left it.
	SHA256 string `json:"sha256"`
	Added  string `json:"added,omitempty"`
}

// recordDir is apart from the shim's state, which admins may clear. On Windows
// it is not under ProgramData, where any user can create files.
func (n Node) recordDir() string {
	if n.OS == windows {
		return n.programDir() + "/install"
	}
	return "/var/lib/crishim-install"
}

func (n Node) recordPath() string { return n.recordDir() + "/record.json" }

// loadRecord returns the zero record if there is none.
func (n Node) loadRecord() (record, error) {
	var loaded record
	file, err := n.tree().read(n.recordPath(), kindShim)
	if err != nil || !file.exists {
		return loaded, err
	}
	if loaded, err = n.parseRecord(file.data); err != nil {
		return loaded, fmt.Errorf("%s: %w", n.recordPath(), err)
	}
	return loaded, nil
}

func (n Node) parseRecord(data []byte) (record, error) {
	const advice = "move its directory away to go on without the backups"
	var parsed record
	err := json.Unmarshal(data, &parsed)
	if parsed.Format > recordFormat {
		return parsed, fmt.Errorf("format %d is newer than this crishim reads; use the version that was installed last", parsed.Format)
	}
	if err == nil {
		err = n.checkRecord(parsed)
	}
	if err != nil {
		return parsed, fmt.Errorf("the record is damaged (%w); %s", err, advice)
	}
	return parsed, nil
}

func (n Node) checkRecord(r record) error {
	if r.Format != recordFormat {
		return fmt.Errorf("format %d", r.Format)
	}
	for _, text := range []string{r.Previous, r.Upstream} {
		if _, err := n.parseEndpoint(text); err != nil {
			return err
		}
	}
	for _, file := range r.Files {
		if !file.Kind.isOurs() && !file.Kind.holdsEndpoint() && file.Kind != kindDependencies {
			return fmt.Errorf("%q has the unknown kind %q", file.Path, file.Kind)
		}
	}
	return nil
}

func (n Node) saveRecord(r record) error {
	r.Format = recordFormat
	data, err := json.MarshalIndent(r, "", "  ")
	if err == nil {
		err = n.tree().write(n.recordPath(), kindShim, fileOf(append(data, '\n'), 0o600))
	}
	if err != nil {
		return fmt.Errorf("save the install record: %w", err)
	}
	return nil
}

func backupName(file string, data []byte) string {
	const digits = 16
	return digest(data)[:digits] + "-" + path.Base(file)
}

// remember adds a change to the record and saves what uninstall must put back.
func (n Node) remember(r *record, c *change) error {
	original := c.before
	i := slices.IndexFunc(r.Files, func(e entry) bool { return e.Path == c.path })
	if i < 0 {
		i, r.Files = len(r.Files), append(r.Files, entry{})
	} else {
		var err error
		if original, err = n.restored(*r, r.Files[i], c.before); err != nil {
			return err
		}
	}
	saved := entry{Path: c.path, Kind: c.kind, Mode: original.mode, Link: original.link, SHA256: digest(c.after.data), Added: c.added}
	if original.exists && original.link == "" {
		saved.Backup = backupName(c.path, original.data)
		if err := n.tree().write(n.recordDir()+"/"+saved.Backup, kindShim, fileOf(original.data, 0o600)); err != nil {
			return fmt.Errorf("back up %s: %w", c.path, err)
		}
	}
	r.Files[i] = saved
	return nil
}

// original reads an entry's backup. It is not intact if that is lost or damaged.
func (n Node) original(e entry) (original content, intact bool) {
	if e.Backup == "" {
		return content{exists: e.Link != "", link: e.Link}, true
	}
	backup, err := n.tree().read(n.recordDir()+"/"+path.Base(e.Backup), kindShim)
	if err != nil || !backup.exists || backupName(e.Path, backup.data) != e.Backup {
		return content{}, false
	}
	return fileOf(backup.data, e.Mode), true
}

// restored is what a path should hold without crishim: its original bytes, or
// for a file that was edited since, its present ones with the endpoint changed back.
func (n Node) restored(r record, e entry, now content) (content, error) {
	original, intact := n.original(e)
	switch {
	case e.Kind.isOurs():
		return original, nil
	case !now.exists:
		return now, nil
	case intact && original.exists && digest(now.data) == e.SHA256:
		return fileOf(original.data, now.mode), nil
	case e.Kind == kindDependencies:
		return edited(now, withoutShimDependency)
	}
	originalText, _, _ := decode(original.data)
	now, err := edited(now, func(text string) (string, error) {
		return n.pointBack(withoutAdded(text, e), originalText, e.Kind, r.Previous)
	})
	if err != nil {
		return now, fmt.Errorf("change the endpoint back in %s: %w", e.Path, err)
	}
	return now, nil
}

// withoutAdded takes out what install inserted, if the rest still stands without it.
func withoutAdded(text string, e entry) string {
	added := e.Added
	if strings.HasSuffix(added, "\n") {
		// A line break in front may by now end a line that others follow.
		added = strings.TrimLeft(added, "\r\n")
	}
	before, after, found := strings.Cut(text, added)
	if added == "" || !found {
		return text
	}
	if e.Kind == kindConfig {
		if isComment(before[strings.LastIndexByte(before, '\n')+1:]) {
			return text
		}
		if _, err := parseConfig(before + after); err != nil {
			return text
		}
	}
	return before + after
}

// pointBack replaces the shim's endpoint, in the original's own spelling if
// that has as many places.
func (n Node) pointBack(text, original string, as kind, previous string) (string, error) {
	places, err := findPlaces(text, as)
	if err != nil {
		return "", err
	}
	originals, _ := findPlaces(original, as)
	return replacePlaces(text, places, func(i int, old string) string {
		if !names(places[i].value, n.shim()) {
			return ""
		}
		if len(originals) == len(places) && old != "" {
			was := originals[i]
			if target, err := n.parseEndpoint(previous); err == nil && names(was.value, target) || strings.HasPrefix(was.value, "$") {
				return original[was.start:was.end]
			}
		}
		return spell(previous, old, as)
	}), nil
}

// dropRecord removes the record, its backups and the directories made for the install.
func (n Node) dropRecord(r record) error {
	t := n.tree()
	// The record goes first, so that it never names a backup that is gone.
	if err := t.write(n.recordPath(), kindShim, content{}); err != nil {
		return err
	}
	backups, err := t.list(n.recordDir())
	if err != nil {
		return err
	}
	for _, backup := range backups {
		if err := t.write(n.recordDir()+"/"+backup.Name(), kindShim, content{}); err != nil {
			return err
		}
	}
	for _, made := range slices.Backward(slices.Sorted(slices.Values(r.Directories))) {
		t.removeIfEmpty(made)
	}
	return nil
}
