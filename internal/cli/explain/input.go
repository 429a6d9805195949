package explain

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/crishim/crishim/internal/cli/manifest"
)

// MaxInputBytes bounds standard input. It holds some ten thousand pods.
const MaxInputBytes = 256 << 20

// Pod is the part of a pod object, or of a list of them, that tells why it is stuck.
type Pod struct {
	Kind     string
	Items    []Pod `json:"-"`
	Metadata struct {
		Namespace, Name   string
		CreationTimestamp time.Time
		DeletionTimestamp *time.Time
	}
	Spec struct {
		NodeName                   string
		OS                         struct{ Name string }
		InitContainers, Containers []container
	}
	Status struct {
		Phase, Reason, Message                   string
		Conditions                               []condition
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type container struct {
	Name      string
	Resources struct{ Limits map[string]any }
}

type condition struct {
	Type, Status, Reason, Message string
	LastTransitionTime            time.Time
}

type containerStatus struct {
	Name             string
	Ready            bool
	State, LastState struct {
		Waiting, Terminated *containerState
		Running             *struct{ StartedAt time.Time }
	}
}

type containerState struct {
	Reason, Message string
	ExitCode        int32
}

// ParsePods reads what kubectl get pods prints with -o json or -o yaml. It
// reports false for any other text, such as a log line in JSON.
func ParsePods(text string) (pods []Pod, ok bool, err error) {
	var objects []Pod
	matches := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(text) }
	// Pods with something in front of them are an error, and not a text to explain:
	// that would end with exit code 0.
	switch {
	case matches(`^(?:---\s+)?(?:apiVersion|kind): `), strings.Contains(text, " phase: ") && matches(`(?m)^(?:  |- )?kind: Pod\s*$`):
		objects, err = decodeYAML(text)
	case matches(`^\{\s*"(?:apiVersion|kind|items)"\s*:`), strings.Contains(text, `"phase"`) && matches(`"kind":\s*"Pod(?:List)?"`):
		objects, err = decodeJSON(text)
	default:
		return nil, false, nil
	}
	if err != nil {
		return nil, true, err
	}
	others := 0
	for _, object := range objects {
		items := []Pod{object}
		if object.Kind == "List" || object.Kind == "PodList" {
			items = object.Items
		}
		for _, item := range items {
			switch {
			case !manifest.ValidKind(item.Kind):
				return nil, true, fmt.Errorf("%q is not the name of a kind", item.Kind)
			case strings.EqualFold(item.Kind, "Pod") || (item.Kind == "" && object.Kind != ""):
				pods = append(pods, item)
			default:
				others++
			}
		}
	}
	if len(pods) > 0 || others == 0 {
		return pods, true, nil
	}
	// Events hold errors as text. Anything else must not pass for healthy pods.
	if _, known := recognise(text); known || strings.Contains(text, "Event") {
		return nil, false, nil
	}
	return nil, true, errors.New("the input holds Kubernetes objects, but no pod; use kubectl get pods -o json")
}

func decodeJSON(text string) ([]Pod, error) {
	var objects []Pod
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			end := len(text)
			if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
				end = min(int(syntax.Offset), end)
			}
			return nil, fmt.Errorf("line %d: not valid JSON: %w", 1+strings.Count(text[:end], "\n"), err)
		}
		object, err := decodeObject(raw)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}

// decodeObject is strict about pods alone: other kinds use the same field names
// for other shapes.
func decodeObject(raw []byte) (Pod, error) {
	var head struct {
		Kind  string
		Items []json.RawMessage
	}
	if err := json.Unmarshal(raw, &head); err != nil {
		return Pod{}, fmt.Errorf("not a Kubernetes object: %w", err)
	}
	object := Pod{Kind: head.Kind}
	for _, rawItem := range head.Items {
		var item Pod
		if err := json.Unmarshal(rawItem, &item); err != nil && (item.Kind == "Pod" || item.Kind == "") {
			return Pod{}, fmt.Errorf("item %d is not a pod as kubectl prints it: %w", len(object.Items)+1, err)
		}
		object.Items = append(object.Items, item)
	}
	if strings.EqualFold(head.Kind, "Pod") {
		if err := json.Unmarshal(raw, &object); err != nil {
			return Pod{}, fmt.Errorf("not a pod as kubectl prints it: %w", err)
		}
	}
	return object, nil
}

func decodeYAML(text string) ([]Pod, error) {
	file, err := manifest.Parse(manifest.StdinName, text)
	if err != nil {
		return nil, err
	}
	var objects []Pod
	for _, found := range file.Objects() {
		raw, err := found.JSON()
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", found.Line(), err)
		}
		object, err := decodeObject(raw)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", found.Line(), err)
		}
		objects = append(objects, object)
	}
	return objects, errors.Join(file.Problems()...)
}
