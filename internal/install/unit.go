package install

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// unitDirs is systemd's search path, strongest first.
var unitDirs = []string{
	"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system",
}

// kubeadmUnit stands in where an image has kubeadm's files and no unit yet.
const kubeadmUnit = "[Service]\n" +
	"EnvironmentFile=-" + kubeadmFlags + "\nEnvironmentFile=-/etc/default/kubelet\nEnvironmentFile=-/etc/sysconfig/kubelet\n" +
	"ExecStart=kubelet --config=" + kubeadmConfig + " $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS\n"

// service is the part of a unit that decides its command line.
type service struct {
	launch
	execStart string
	envFiles  []string
}

func (n Node) systemdLaunch(p *plan) (launch, error) {
	unit, err := readService(p, "kubelet.service")
	if err != nil {
		return launch{}, err
	}
	if unit.execStart == "" {
		hasKubeadm := slices.ContainsFunc([]string{kubeadmFlags, kubeadmConfig, kubeadmInstance}, p.tree.exists)
		if n.System != nil || !hasKubeadm {
			return launch{}, unknownLayout("this node has no kubelet.service; k3s, RKE2, MicroK8s and Talos run the kubelet their own way")
		}
		unit.apply("", kubeadmUnit)
	}
	if err := unit.expand(p); err != nil {
		return launch{}, err
	}
	if !slices.ContainsFunc(unit.args, isKubelet) {
		return launch{}, unknownLayout("%s starts the kubelet through a wrapper, whose flags crishim cannot see", unit.command)
	}
	return unit.launch, nil
}

// readService merges a unit and its drop-ins as systemd does.
func readService(p *plan, name string) (*service, error) {
	var files []string
	dropIns := map[string]string{}
	for _, dir := range slices.Backward(unitDirs) {
		if p.tree.exists(path.Join(dir, name)) {
			files = []string{path.Join(dir, name)}
		}
		entries, err := p.tree.list(path.Join(dir, name+".d"))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if path.Ext(entry.Name()) == ".conf" && !strings.HasPrefix(entry.Name(), ".") {
				dropIns[entry.Name()] = path.Join(dir, name+".d", entry.Name())
			}
		}
	}
	for _, dropIn := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[dropIn])
	}
	unit := &service{launch: launch{sources: files, env: map[string]string{}}}
	for _, file := range files {
		text, _, err := p.text(file)
		if err != nil {
			return nil, err
		}
		unit.apply(file, text)
	}
	return unit, nil
}

func (s *service) apply(file, text string) {
	section := ""
	for _, line := range logicalLines(text) {
		if strings.HasPrefix(line.text, "[") {
			section = line.text
		}
		key, value, _ := strings.Cut(line.text, "=")
		switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); {
		case section != "[Service]":
		case key == "ExecStart":
			s.execStart, s.command, s.commandEnd = value, file, line.end
		case key == "EnvironmentFile" && value == "":
			s.envFiles = nil
		case key == "EnvironmentFile":
			s.envFiles = append(s.envFiles, value)
		case key == "Environment" && value == "":
			clear(s.env)
		case key == "Environment":
			for _, assignment := range splitWords(value, linux) {
				name, value, _ := strings.Cut(assignment, "=")
				s.env[name] = value
			}
		}
	}
}

var (
	wholeVariable  = regexp.MustCompile(`^\$\w+$`)
	bracedVariable = regexp.MustCompile(`\$\{\w+\}`)
)

// expand reads the environment files, which win over Environment=, and builds args.
func (s *service) expand(p *plan) error {
	for _, file := range s.envFiles {
		file = strings.TrimPrefix(file, "-")
		if strings.ContainsAny(file, "*?[%") {
			return unknownLayout("crishim cannot tell which files EnvironmentFile=%s names", file)
		}
		text, _, err := p.text(file)
		if err != nil {
			return err
		}
		maps.Copy(s.env, parseEnvironment(text))
		s.sources = append(s.sources, file)
	}
	for _, word := range splitWords(s.execStart, linux) {
		if wholeVariable.MatchString(word) {
			s.args = append(s.args, splitWords(s.env[word[1:]], linux)...)
		} else {
			s.args = append(s.args, s.substitute(word))
		}
	}
	return nil
}

func (l launch) substitute(word string) string {
	if wholeVariable.MatchString(word) {
		return l.env[word[1:]]
	}
	return bracedVariable.ReplaceAllStringFunc(word, func(variable string) string { return l.env[variable[2:len(variable)-1]] })
}

type logicalLine struct {
	text string
	// end is the offset after the line's last word.
	end int
}

// logicalLines joins continued lines and leaves out comments, also those inside them.
func logicalLines(text string) []logicalLine {
	var lines []logicalLine
	var pending []string
	offset, end := 0, 0
	flush := func() {
		lines = append(lines, logicalLine{strings.TrimSpace(strings.Join(pending, " ")), end})
		pending = nil
	}
	for line := range strings.Lines(text) {
		start := offset
		offset += len(line)
		if isComment(line) {
			continue
		}
		line, continued := strings.CutSuffix(strings.TrimRight(line, " \t\r\n"), `\`)
		if line = strings.TrimRight(line, " \t"); line != "" {
			pending, end = append(pending, line), start+len(line)
		}
		if !continued {
			flush()
		}
	}
	flush()
	return lines
}

var (
	// An assignment's value is quoted pieces, which may span lines, and then the rest of the line.
	assignment = regexp.MustCompile(`(?m)^[ \t]*(\w+)[ \t]*=[ \t]*((?:(?:"(?:[^"\\]|\\(?s:.))*"|'[^']*')[ \t]*)*)((?:[^\n\\]|\\(?s:.))*)`)
	quotedPart = regexp.MustCompile(`"(?:[^"\\]|\\(?s:.))*"|'[^']*'`)
	unescape   = strings.NewReplacer("\\\n", "", `\"`, `"`, `\\`, `\`, `\$`, `$`)
)

// parseEnvironment reads a file of systemd's EnvironmentFile=.
func parseEnvironment(text string) map[string]string {
	env := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(strings.ReplaceAll(text, "\r\n", "\n"), -1) {
		var value strings.Builder
		for _, part := range quotedPart.FindAllString(match[2], -1) {
			inner := part[1 : len(part)-1]
			if part[0] == '"' {
				inner = unescape.Replace(inner)
			}
			value.WriteString(inner)
		}
		env[match[1]] = value.String() + strings.TrimSpace(unescape.Replace(match[3]))
	}
	return env
}
