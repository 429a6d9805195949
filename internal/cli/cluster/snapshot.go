package cluster

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crishim/crishim/internal/cli/explain"
)

// snapshot is one look at the cluster. It reads an object only when a question
// needs it, and then once. What it cannot read is noted, and is never taken for missing.
type snapshot struct {
	client     *Client
	rules      *explain.Explainer
	answers    map[question]any
	unreadable map[string]bool
}

type question struct{ path, name string }

func newSnapshot(client *Client) *snapshot {
	return &snapshot{client: client, rules: &explain.Explainer{}, answers: map[question]any{}, unreadable: map[string]bool{}}
}

// found is the outcome of a look-up. With neither field set, the object could not be read.
type found[T any] struct {
	object  *T
	missing bool
}

func remembered[T any](s *snapshot, key question, read func() T) T {
	if answer, asked := s.answers[key].(T); asked {
		return answer
	}
	answer := read()
	s.answers[key] = answer
	return answer
}

func (s *snapshot) readable(resource Resource, err error) bool {
	if err != nil {
		s.unreadable[resource.Plural] = true
	}
	return err == nil
}

func (s *snapshot) notRead() []string { return slices.Sorted(maps.Keys(s.unreadable)) }

func get[T any](ctx context.Context, s *snapshot, resource Resource, namespace, name string) found[T] {
	return remembered(s, question{resource.path(namespace), name}, func() found[T] {
		object := new(T)
		err := s.client.Get(ctx, resource, namespace, name, object)
		if missing := apierrors.IsNotFound(err); missing || !s.readable(resource, err) {
			return found[T]{missing: missing}
		}
		return found[T]{object: object}
	})
}

// all is nil if the list cannot be read.
func all[T any](ctx context.Context, s *snapshot, resource Resource, query Query) []*T {
	return remembered(s, question{resource.path(query.Namespace), "?" + query.Labels}, func() []*T {
		objects := []*T{}
		err := List(ctx, s.client, resource, query, func(object *T) { objects = append(objects, object) })
		// Names serve only for suggestions.
		if err != nil && (query.NamesOnly || !s.readable(resource, err)) {
			return nil
		}
		return objects
	})
}

func (s *snapshot) events(ctx context.Context, namespace string) *explain.Events {
	return remembered(s, question{events.path(namespace), ""}, func() *explain.Events {
		index := &explain.Events{}
		s.readable(events, List(ctx, s.client, events, Query{Namespace: namespace}, func(event *explain.Event) { index.Add(*event) }))
		return index
	})
}

// owners lists what controls an object, from the nearest up. One that cannot be
// read has only its kind, name and UID.
func (s *snapshot) owners(ctx context.Context, meta metadata) (chain []*object) {
	const deepest = 6
	for ref := meta.controller(); ref != nil && len(chain) < deepest; ref = meta.controller() {
		owner := &object{
			resource: Resource{APIVersion: ref.APIVersion, Kind: ref.Kind},
			meta:     metadata{Namespace: meta.Namespace, Name: ref.Name, UID: string(ref.UID)},
		}
		resource := remembered(s, question{ref.APIVersion, ref.Kind}, func() Resource {
			resource, _ := s.client.resolveIn(ctx, ref.APIVersion, ref.Kind) // The reference then has to do.
			return resource
		})
		if resource.Plural != "" {
			if read := get[object](ctx, s, resource, meta.Namespace, ref.Name).object; read != nil && read.meta.UID == owner.meta.UID {
				owner, read.resource = read, resource
			}
		}
		chain, meta = append(chain, owner), owner.meta
	}
	return chain
}

// keep saves a later look-up of an object that has been read.
func (s *snapshot) keep(resource Resource, o *object) {
	o.resource = resource
	s.answers[question{resource.path(o.meta.Namespace), o.meta.Name}] = found[object]{object: o}
}
