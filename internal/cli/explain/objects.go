package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Pod is the part of a pod that tells why it is stuck. Kubernetes' own types
// would double the size of the node's binary.
type Pod struct {
	Metadata struct {
		Namespace, Name, UID string
		CreationTimestamp    time.Time
		DeletionTimestamp    *time.Time
	}
	Spec struct {
		NodeName                   string
		OS                         struct{ Name string }
		InitContainers, Containers []container
	}
	Status struct {
		Phase, Reason, Message                   string
		Conditions                               Conditions
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type container struct {
	Name      string
	Resources struct{ Limits struct{ Memory any } }
}

// Condition is one of an object's conditions.
type Condition struct {
	Type, Status, Reason, Message string
	LastTransitionTime            time.Time
}

// Conditions are an object's.
type Conditions []Condition

// Of is the condition of a type, or the zero Condition.
func (c Conditions) Of(kind string) Condition {
	for _, condition := range c {
		if condition.Type == kind {
			return condition
		}
	}
	return Condition{}
}

// True reports whether a condition of any of these types holds.
func (c Conditions) True(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return c.Of(kind).Status == "True" })
}

type containerStatus struct {
	Name, Image      string
	Ready            bool
	RestartCount     int
	State, LastState containerStates
}

type containerStates struct {
	Waiting, Terminated, Running *ContainerState
}

// ContainerState is why a container waits, since when it runs, or how it ended.
type ContainerState struct {
	Reason, Message string
	ExitCode        int32
	StartedAt       time.Time
}

// Event is an event of either API group.
type Event struct {
	Type, Reason, Message, Note string
	InvolvedObject, Regarding   Reference

	LastTimestamp, DeprecatedLastTimestamp, EventTime time.Time
	Series                                            struct{ LastObservedTime time.Time }
}

// Reference is what an event is about.
type Reference struct{ Kind, Namespace, Name, UID, FieldPath string }

// event is what the rules need of an Event.
type event struct {
	warning                         bool
	reason, message, container, uid string
	last                            time.Time
}

type objectName struct{ kind, namespace, name string }

// Events holds the recent events of each object. Its zero value is ready for use.
type Events struct {
	byObject map[objectName][]event
	order    []objectName
}

// Add keeps an event.
func (e *Events) Add(added Event) {
	const mostOfOneObject = 128
	about := cmp.Or(added.InvolvedObject, added.Regarding)
	name := objectName{strings.ToLower(about.Kind), about.Namespace, about.Name}
	if e.byObject == nil {
		e.byObject = map[objectName][]event{}
	}
	events, known := e.byObject[name]
	if !known {
		e.order = append(e.order, name)
	}
	if len(events) == mostOfOneObject {
		events = slices.Delete(oldestFirst(events), 0, mostOfOneObject/2)
	}
	_, container, _ := strings.Cut(strings.TrimSuffix(about.FieldPath, "}"), "{")
	e.byObject[name] = append(events, event{
		warning: added.Type != "Normal", reason: added.Reason, message: cmp.Or(added.Message, added.Note), container: container, uid: about.UID,
		last: cmp.Or(added.Series.LastObservedTime, added.LastTimestamp, added.DeprecatedLastTimestamp, added.EventTime),
	})
}

// of leaves out the events of an earlier object of the same name.
func (e *Events) of(object Reference) []event {
	events := slices.Clone(e.byObject[objectName{strings.ToLower(object.Kind), object.Namespace, object.Name}])
	return oldestFirst(slices.DeleteFunc(events, func(ev event) bool { return object.UID != "" && ev.uid != "" && ev.uid != object.UID }))
}

// Latest is the message of an object's last event with one of these reasons, or with any if none is given.
func (e *Events) Latest(object Reference, reasons ...string) string {
	return latest(e.of(object), reasons...).message
}

func latest(events []event, reasons ...string) event {
	for _, ev := range slices.Backward(events) {
		if len(reasons) == 0 || slices.Contains(reasons, ev.reason) {
			return ev
		}
	}
	return event{}
}

func oldestFirst(events []event) []event {
	slices.SortStableFunc(events, func(a, b event) int { return a.last.Compare(b.last) })
	return events
}
