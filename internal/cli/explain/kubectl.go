package explain

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// kubectlOutput reads what kubectl prints for people: descriptions, and tables
// of events and of pods. It goes by words and not by columns, which a paste may lose.
type kubectlOutput struct {
	pods   []*Pod
	events Events
	// rows are the pods of a table, with only their STATUS to go by.
	rows []Problem
	// full says that the text is past MaxObjects or MaxContainers.
	full  bool
	count int

	description *description
	// event is the last row, to which folded lines are added.
	event    *Event
	wide     bool
	previous string
}

// read reports whether it has dealt with the line.
func (k *kubectlOutput) read(line string) bool {
	content, previous := strings.TrimSpace(line), k.previous
	k.previous = content
	if k.full {
		return true
	}
	if k.readEvent(content) {
		return true
	}
	if k.event != nil && continues(k.event.Message+"\n", line) {
		k.event.Message += " " + content
		return true
	}
	k.endEvent()
	key, value, _ := strings.Cut(content, ":")
	value = strings.TrimSpace(value)
	switch name, named := strings.CutPrefix(previous, "Name:"); {
	case key == "Namespace" && named:
		k.describe()
		k.description.pod.Metadata.Name, k.description.pod.Metadata.Namespace = strings.TrimSpace(name), value
	case k.description == nil && isState(key, value):
		k.describe()
	case k.description == nil || (k.description.inEvents && !strings.HasPrefix(line, " ")):
		return k.readPodRow(content)
	}
	if k.description.read(key, value, previous) {
		k.counted()
		k.full = k.full || len(k.description.pod.Spec.Containers) == MaxContainers
	}
	return true
}

func (k *kubectlOutput) counted() {
	k.count++
	k.full = k.count >= MaxObjects
}

func (k *kubectlOutput) describe() {
	k.finish()
	k.counted()
	k.description = &description{}
}

func (k *kubectlOutput) finish() {
	k.endEvent()
	if k.description != nil && k.description.isPod {
		k.pods = append(k.pods, &k.description.pod)
	}
	k.description = nil
}

func (k *kubectlOutput) endEvent() {
	if k.event != nil {
		k.events.Add(*k.event)
		k.counted()
	}
	k.event = nil
}

func cutWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

// readEvent knows the rows of kubectl describe, kubectl get events and kubectl events.
func (k *kubectlOutput) readEvent(line string) bool {
	head := line[:min(len(line), 128)]
	if strings.Contains(head, "LAST SEEN") {
		k.wide = strings.Contains(line, "SUBOBJECT")
		return true
	}
	at := strings.Index(head, "Warning")
	if normal := strings.Index(head, "Normal"); at < 0 || (normal >= 0 && normal < at) {
		at = normal
	}
	if at < 0 {
		return false
	}
	var event Event
	var next, rest string
	before := strings.Fields(line[:at])
	event.Type, rest = cutWord(line[at:])
	event.Reason, rest = cutWord(rest)
	next, rest = cutWord(rest)
	age, aged := parseAge(next)
	kind, name, inTable := strings.Cut(next, "/")
	switch {
	case event.Type != "Warning" && event.Type != "Normal":
		return false
	case aged:
		if strings.HasPrefix(rest, "(x") {
			_, rest, _ = strings.Cut(rest, ")")
		}
		// Old versions add the node to the source, after a comma.
		if next, rest = cutWord(strings.TrimSpace(rest)); strings.HasSuffix(next, ",") {
			_, rest = cutWord(rest)
		}
		if k.description != nil {
			event.InvolvedObject = k.description.reference()
		}
	case inTable && len(before) > 0:
		event.InvolvedObject = Reference{Kind: kind, Name: name}
		if age, aged = parseAge(before[0]); !aged && len(before) > 1 {
			event.InvolvedObject.Namespace = before[0]
			age, aged = parseAge(before[1])
		}
		if !aged {
			return false
		}
		if k.wide {
			event.InvolvedObject.FieldPath, rest = wideColumns(rest)
		}
	default:
		return false
	}
	k.endEvent()
	event.Message, event.LastTimestamp = ends(rest, longestMessage), time.Unix(1<<32, 0).Add(-age)
	k.event = &event
	return true
}

// wideColumns takes SUBOBJECT and MESSAGE out of what follows OBJECT.
func wideColumns(rest string) (fieldPath, message string) {
	if strings.HasPrefix(rest, "spec.") {
		fieldPath, rest = cutWord(rest)
	}
	_, rest, _ = strings.Cut(rest, "   ")
	message, _, _ = strings.Cut(strings.TrimSpace(rest), "   ")
	return fieldPath, message
}

func parseAge(word string) (time.Duration, bool) {
	if days, rest, long := strings.Cut(word, "d"); long {
		count, err := strconv.Atoi(days)
		hours, _ := time.ParseDuration(rest) // There may be none.
		return time.Duration(count)*24*time.Hour + hours, err == nil
	}
	age, err := time.ParseDuration(word)
	return age, err == nil || word == "<unknown>" || word == "<invalid>"
}

// readPodRow knows the rows of kubectl get pods: [NAMESPACE] NAME READY STATUS RESTARTS.
func (k *kubectlOutput) readPodRow(line string) bool {
	head := line[:min(len(line), 400)]
	if slash := strings.LastIndexByte(head, '/'); slash < 1 || head[slash-1] < '0' || head[slash-1] > '9' {
		return false
	}
	words := strings.Fields(head)
	at := slices.IndexFunc(words, func(word string) bool {
		return strings.Contains(word, "/") && strings.Trim(word, "0123456789/") == ""
	})
	if at < 1 || at > 2 || len(words) < at+3 || !unicode.IsDigit(rune(words[at+2][0])) {
		return false
	}
	if entry, known := Reason(words[at+1]); known && entry.Reason != "Completed" {
		row := Problem{Pod: strings.TrimPrefix(words[at-1], "pod/"), Answer: Say(entry.Reason, entry.Class, entry.Meaning, entry.Fix)}
		if at == 2 {
			row.Namespace = words[0]
		}
		k.rows = append(k.rows, row)
		k.counted()
	}
	return true
}

// description is one object of kubectl describe, as far as it has been read.
type description struct {
	pod             Pod
	isPod, inEvents bool
	inLimits        bool
	// state is the one whose Reason, Message and Exit Code may follow.
	state *ContainerState
}

func (d *description) reference() Reference {
	reference := d.pod.Reference()
	if !d.isPod {
		reference.Kind = ""
	}
	return reference
}

func isState(key, value string) bool {
	return (key == "State" || key == "Last State") && (value == "Waiting" || value == "Running" || value == "Terminated")
}

// read reports whether the line has begun a container.
func (d *description) read(key, value, previous string) (began bool) {
	status := &d.pod.Status
	name, titled := strings.CutSuffix(previous, ":")
	began = titled && (key == "Container ID" || key == "Image") && name != "Container ID"
	if !began && isState(key, value) && len(status.ContainerStatuses) == 0 {
		began, name = true, ""
	}
	if began {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus{Name: name})
		d.pod.Spec.Containers = append(d.pod.Spec.Containers, container{Name: name})
		d.state = nil
	}
	switch first, second := cutWord(key); {
	case key == "Node" && len(status.ContainerStatuses) == 0:
		d.isPod, d.pod.Spec.NodeName = true, strings.TrimSuffix(value, "<none>")
	case key == "Status" && len(status.ContainerStatuses) == 0:
		status.Phase = value
		if strings.HasPrefix(value, "Terminating") {
			d.pod.Metadata.DeletionTimestamp = new(time.Time)
		}
	case key == "Reason" && strings.HasPrefix(previous, "Status:"):
		status.Reason = value
	case key == "Message" && status.Reason != "" && len(status.ContainerStatuses) == 0:
		status.Message = value
	case first == "PodScheduled" && len(status.Conditions) == 0:
		status.Conditions = Conditions{{Type: first, Status: second}}
	case key == "Events":
		d.inEvents = true
	case len(status.ContainerStatuses) > 0:
		d.readContainer(key, value)
	}
	return began
}

func (d *description) readContainer(key, value string) {
	last := len(d.pod.Status.ContainerStatuses) - 1
	status := &d.pod.Status.ContainerStatuses[last]
	switch {
	case isState(key, value):
		d.isPod, d.state = true, &ContainerState{}
		states := &status.State
		if key == "Last State" {
			states = &status.LastState
		}
		*map[string]**ContainerState{"Waiting": &states.Waiting, "Running": &states.Running, "Terminated": &states.Terminated}[value] = d.state
	case key == "Image" && status.Image == "":
		status.Image = value
	case key == "Ready":
		status.Ready, d.state = value == "True", nil
	case key == "Restart Count":
		status.RestartCount, _ = strconv.Atoi(value) // It only refines the outlook.
	case key == "Limits" || key == "Requests" || key == "Environment":
		d.inLimits = key == "Limits"
	case key == "memory" && d.inLimits:
		d.pod.Spec.Containers[last].Resources.Limits.Memory = value
	case d.state == nil:
	case key == "Reason" && d.state.Reason == "":
		d.state.Reason = value
	case key == "Message" && d.state.Message == "":
		d.state.Message = value
	case key == "Exit Code":
		code, _ := strconv.ParseInt(value, 10, 32) // Then it stays 0.
		d.state.ExitCode = int32(code)
	}
}
