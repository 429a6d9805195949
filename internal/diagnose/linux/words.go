package linux

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/pkg/errors"
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// short keeps one name from crowding the rest out of a message.
func short(text string) string {
	const limit = 160
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

func quote(text string) string { return `"` + short(text) + `"` }

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// ownership reads "belongs to 64:64 with mode 0755".
func ownership(file evidence.File) string {
	mode := uint32(file.Mode.Perm())
	for flag, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if file.Mode&flag != 0 {
			mode |= bit
		}
	}
	return fmt.Sprintf("belongs to %d:%d with mode %04o", file.UID, file.GID, mode)
}

// quoting adds the runtime's text to a diagnosis, unless it holds the value of
// an environment variable, as a hook's output or an expanded command may. Short
// values are words such as "true", which any text may hold by chance.
func quoting(diagnosis errors.Diagnosis, said string, environment []string) errors.Diagnosis {
	const shortestSecret = 6
	if !diagnosis.Known() {
		return errors.Diagnosis{}
	}
	diagnosis.RuntimeSaid = said
	for _, variable := range environment {
		_, value, _ := strings.Cut(variable, "=")
		for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r < ' ' }) {
			if len(part) >= shortestSecret && strings.Contains(said, part) && !strings.Contains(diagnosis.Cause, part) {
				diagnosis.RuntimeSaid = ""
			}
		}
	}
	return diagnosis
}

// unexpanded puts $(NAME) back where the kubelet may have expanded it.
func unexpanded(text string, environment []string) string {
	const shortestValue = 3
	var pairs []string
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); len(value) >= shortestValue {
			pairs = append(pairs, value, "$("+name+")")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// kubeletVolume matches the kubelet's directories volumes/PLUGIN/NAME and volume-subpaths/NAME.
var kubeletVolume = lazy(`/pods/[^/]+/(?:volumes/kubernetes\.io~([^/]+)|(volume-subpaths))/([^/]+)`)

// volume is a mount in the pod's own terms.
type volume struct {
	// name reads as in `the volume "data"`.
	name string
	// projected volumes take their files' modes from defaultMode.
	projected bool
	subPath   bool
	hostPath  bool
}

func (c *container) volume(mount *evidence.Mount) volume {
	source := mount.Source
	for _, requested := range c.status.GetMounts() {
		if requested.GetContainerPath() != mount.Destination {
			continue
		}
		if image := requested.GetImage(); image != nil {
			return volume{name: "the image volume"}
		}
		source = requested.GetHostPath()
	}
	match := kubeletVolume().FindStringSubmatch(source)
	switch {
	case match != nil && (match[1] == "csi" || match[1] == "local-volume"):
		// The node knows a claim's volume only by the PersistentVolume's name.
		return volume{name: "the " + match[1] + " volume " + quote(match[3])}
	case match != nil:
		plugin := match[1]
		return volume{
			name: "the volume " + quote(match[3]), subPath: match[2] != "",
			projected: plugin == "configmap" || plugin == "secret" || plugin == "projected" || plugin == "downward-api",
		}
	case !mount.IsBind() || nodeOwnFile().MatchString(source):
		return volume{name: "the node's own mount"}
	}
	return volume{name: "the hostPath volume " + short(source), hostPath: true}
}

// nodeOwnFile matches what every pod gets: /etc/hosts, resolv.conf, the termination log and the like.
var nodeOwnFile = lazy(`/pods/[^/]+/(?:etc-hosts|containers/)|/(?:sandboxes|containers)/[0-9a-f]{64}/`)

// mounted reads as in `the volume "data" at /data`.
func (c *container) mounted(mount *evidence.Mount) string {
	return c.volume(mount).name + " at " + short(mount.Destination)
}
