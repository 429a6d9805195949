package translate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxSpecBytes bounds an OCI spec, as containerd's API does.
const MaxSpecBytes = 16 << 20

// Spec fits an OCI runtime spec, given as JSON, to the node. For Windows
// containers it removes the linux section and the Linux options outside it; on
// Linux it removes a windows section and nothing else. All other values keep
// their text and order. With no edits it returns spec itself.
func Spec(spec []byte, node Node) ([]byte, Result, error) {
	if node.OS != Linux && node.OS != Windows {
		return nil, Result{}, fmt.Errorf("unknown OS %q: use %s or %s", node.OS, Linux, Windows)
	}
	if err := checkSpec(spec); err != nil {
		return nil, Result{}, err
	}
	var editor specEditor
	fitted := spec
	switch {
	case node.OS == Linux:
		fitted = editor.edit(spec, editor.onLinux)
	case node.runsWindowsContainers():
		fitted = editor.edit(spec, editor.onWindows)
	}
	if editor.userNamespace {
		return spec, refuseUserNamespace(), nil
	}
	if len(editor.edits) > 0 {
		fitted = layOutLike(spec, fitted)
	}
	return fitted, Result{Edits: editor.edits}, nil
}

// layOutLike gives fitted the indentation and the ending of the original.
func layOutLike(original, fitted []byte) []byte {
	// Indented text grows with the square of its nesting.
	const maxBrackets, maxIndent = 500, 8
	small := bytes.Count(fitted, []byte("["))+bytes.Count(fitted, []byte("{")) <= maxBrackets && len(fitted) <= 64<<10
	body := bytes.TrimRight(original, " \t\r\n")
	_, second, multiline := bytes.Cut(bytes.TrimSpace(body), []byte("\n"))
	var out bytes.Buffer
	// Neither call fails on valid JSON.
	if indent := second[:len(second)-len(bytes.TrimLeft(second, " \t"))]; multiline && small && len(indent) <= maxIndent {
		_ = json.Indent(&out, fitted, "", string(indent))
	} else {
		_ = json.Compact(&out, fitted)
	}
	return append(out.Bytes(), original[len(body):]...)
}

func checkSpec(spec []byte) error {
	if len(spec) > MaxSpecBytes {
		return fmt.Errorf("the OCI spec is larger than %d MiB", MaxSpecBytes>>20)
	}
	var whole json.RawMessage
	if err := json.Unmarshal(spec, &whole); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += bytes.Count(spec[:max(syntax.Offset-1, 0)], []byte("\n"))
		}
		return fmt.Errorf("the OCI spec is not valid JSON: line %d: %w", line, err)
	}
	if whole[0] != '{' {
		return errors.New("the OCI spec is not a JSON object")
	}
	return nil
}

// specField is a field of the spec that Windows cannot honour.
type specField struct{ key, why string }

const linuxSection = "any linux section makes hcsshim take the container for a Linux one"

var (
	// The linux section goes as a whole; these parts of it are reported by name.
	linuxFields = []specField{
		{"seccomp", seccomp.Why}, {"sysctl", sysctls.Why}, {"mountLabel", noSELinux},
		{"maskedPaths", procMount.Why}, {"readonlyPaths", procMount.Why},
		{"resources", noCgroups}, {"cgroupsPath", noCgroups}, {"rootfsPropagation", propagation.Why},
		{"namespaces", "Windows has no Linux namespaces"}, {"devices", "Windows has no device nodes"},
	}
	processFields = []specField{
		{"capabilities", capabilities.Why}, {"noNewPrivileges", escalation.Why},
		{"apparmorProfile", appArmor.Why}, {"selinuxLabel", noSELinux},
		{"rlimits", "Windows has no rlimits"}, {"oomScoreAdj", "Windows has no OOM killer"},
		{"scheduler", "Windows has no Linux scheduling policies"}, {"ioPriority", "Windows has no Linux I/O priorities"},
		{"execCPUAffinity", "Windows takes affinity from windows.resources"},
	}
	userFields  = []specField{{"uid", user.Why}, {"gid", noGroups}, {"additionalGids", noGroups}, {"umask", "Windows has no umask"}}
	rootFields  = []specField{{"readonly", readOnlyRoot.Why}}
	mountFields = []specField{{"uidMappings", noIDMaps}, {"gidMappings", noIDMaps}}

	linuxFileSystems  = strings.Fields("proc sysfs tmpfs devpts devtmpfs mqueue cgroup cgroup2")
	linuxMountOptions = strings.Fields(`bind rbind private rprivate shared rshared slave rslave unbindable runbindable
		nosuid nodev noexec suid dev exec noatime relatime strictatime rro idmap ridmap z Z context`)
)

type specEditor struct {
	edits         []Edit
	userNamespace bool
}

func (e *specEditor) record(field, old, why string) {
	e.edits = append(e.edits, Edit{Field: field, Old: brief(old), Why: why})
}

// edit gives each member of an object the value that fit returns, and removes
// it for nil. Anything but an object is left for the runtime to judge.
func (e *specEditor) edit(text json.RawMessage, fit func(member) json.RawMessage) json.RawMessage {
	before := len(e.edits)
	members := parseObject(text)
	var kept object
	for _, m := range members {
		if m.value = fit(m); m.value != nil {
			kept = append(kept, m)
		}
	}
	if len(e.edits) == before {
		return text
	}
	return kept.encode()
}

// without removes a listed member. A zero value stays: it asks for nothing, and
// containerd writes uid and gid 0 into every Windows spec.
func (e *specEditor) without(fields []specField, prefix string, m member) json.RawMessage {
	i := slices.IndexFunc(fields, func(field specField) bool { return m.is(field.key) })
	if i < 0 || slices.Contains([]string{"null", "false", "0", `""`, "[]"}, compact(m.value)) {
		return m.value
	}
	e.record(prefix+fields[i].key, plain(m.value), fields[i].why)
	return nil
}

func (e *specEditor) onLinux(m member) json.RawMessage {
	if !m.is("windows") || compact(m.value) == "null" {
		return m.value
	}
	// Keys alone, because the section can hold a gMSA credential spec.
	e.record("windows", keysOf(m.value), "a Linux runtime has no use for a windows section")
	return nil
}

func (e *specEditor) onWindows(m member) json.RawMessage {
	switch {
	case m.is("linux") && compact(m.value) != "null":
		e.record("linux", keysOf(m.value), linuxSection)
		e.edit(m.value, e.inLinux)
		return nil
	case m.is("process"):
		return e.edit(m.value, e.inProcess)
	case m.is("root"):
		return e.edit(m.value, func(m member) json.RawMessage { return e.without(rootFields, "root.", m) })
	case m.is("mounts"):
		return e.mounts(m.value)
	default:
		return m.value
	}
}

func (e *specEditor) inLinux(m member) json.RawMessage {
	if m.is("namespaces") {
		var namespaces []struct{ Type string }
		_ = json.Unmarshal(m.value, &namespaces) // Entries of the right shape are still read.
		for _, namespace := range namespaces {
			e.userNamespace = e.userNamespace || namespace.Type == "user"
		}
	}
	return e.without(linuxFields, "linux.", m)
}

func (e *specEditor) inProcess(m member) json.RawMessage {
	if m.is("user") {
		return e.edit(m.value, func(m member) json.RawMessage { return e.without(userFields, "process.user.", m) })
	}
	return e.without(processFields, "process.", m)
}

func (e *specEditor) mounts(text json.RawMessage) json.RawMessage {
	var mounts, kept []json.RawMessage
	if json.Unmarshal(text, &mounts) != nil {
		return text
	}
	before := len(e.edits)
	for i, mount := range mounts {
		path := fmt.Sprintf("mounts[%d]", i)
		var kind struct{ Type, Destination string }
		if json.Unmarshal(mount, &kind) == nil && slices.Contains(linuxFileSystems, kind.Type) {
			e.record(path, kind.Type+" at "+kind.Destination, "Windows has no such file system")
			continue
		}
		kept = append(kept, e.edit(mount, func(m member) json.RawMessage {
			if m.is("options") {
				return e.mountOptions(path+".options", m.value)
			}
			return e.without(mountFields, path+".", m)
		}))
	}
	if len(e.edits) == before {
		return text
	}
	return enclose('[', kept, ']')
}

func (e *specEditor) mountOptions(path string, text json.RawMessage) json.RawMessage {
	var options, kept []json.RawMessage
	if json.Unmarshal(text, &options) != nil {
		return text
	}
	var dropped []string
	for _, option := range options {
		name := optionNames([]string{plain(option)})
		if !slices.Contains(linuxMountOptions, name) {
			kept = append(kept, option)
			continue
		}
		dropped = append(dropped, name)
		if name == "rro" {
			// Only the recursion is lost: the mount must not turn writable.
			kept = append(kept, json.RawMessage(`"ro"`))
		}
	}
	if len(dropped) == 0 {
		return text
	}
	e.record(path, strings.Join(dropped, ","), noOptions)
	return enclose('[', kept, ']')
}

func keysOf(text json.RawMessage) string {
	members := parseObject(text)
	keys := make([]string, len(members))
	for i, m := range members {
		keys[i] = m.key
	}
	return "{" + strings.Join(keys, ",") + "}"
}
