package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

const (
	nodesPath   = "/api/v1/nodes"
	callTimeout = time.Minute
)

// API is the part of the API server that the agent uses. It decodes only the
// fields that are needed: the generated clients would double the agent's memory.
type API struct {
	rest      *rest.RESTClient
	namespace string
}

// Connect makes a client for the release in a namespace. It sends nothing yet.
func Connect(config *rest.Config, namespace string) (API, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(config)
	return API{client, namespace}, err
}

func (a API) configMaps() string { return "/api/v1/namespaces/" + a.namespace + "/configmaps" }
func (a API) leases() string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + a.namespace + "/leases"
}

// fields is a JSON object in a request.
type fields = map[string]any

func send(ctx context.Context, request *rest.Request, body fields, into any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request.Body(encoded)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil || into == nil {
		return err
	}
	reply, _ := result.Raw() // Its error is the one above.
	return json.Unmarshal(reply, into)
}

func (a API) get(ctx context.Context, path string, into any) error {
	return send(ctx, a.rest.Get().AbsPath(path), nil, into)
}

func (a API) patch(ctx context.Context, kind types.PatchType, path string, body fields, into any) error {
	return send(ctx, a.rest.Patch(kind).AbsPath(path), body, into)
}

// watched is the latest copy of one object. It is nil until the first arrives, and after a deletion.
type watched[T any] struct {
	mu     sync.Mutex
	latest *T
}

func (w *watched[T]) get() *T {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latest
}

func (w *watched[T]) set(object *T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.latest = object
}

// follow keeps the copy current until the context ends.
func (w *watched[T]) follow(ctx context.Context, api API, collection, name string, changed func(), log *slog.Logger) {
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		began := time.Now()
		if err := w.stream(ctx, api, collection, name, changed); !errors.Is(err, io.EOF) && ctx.Err() == nil {
			log.Warn("cannot watch", "object", collection+"/"+name, "error", err)
		}
		if time.Since(began) > time.Minute {
			pause = time.Second
		}
		if !sleep(ctx, jitter(pause)) {
			return
		}
	}
}

func (w *watched[T]) stream(ctx context.Context, api API, collection, name string, changed func()) error {
	// From resourceVersion 0 a watch starts with the object as the server has cached it, which saves a list.
	body, err := api.rest.Get().AbsPath(collection).Param("watch", "true").Param("resourceVersion", "0").
		Param("fieldSelector", "metadata.name="+name).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	for decoder := json.NewDecoder(body); ; changed() {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		switch event.Type {
		case "ADDED", "MODIFIED":
			object := new(T)
			if err := json.Unmarshal(event.Object, object); err != nil {
				return err
			}
			w.set(object)
		case "DELETED":
			w.set(nil)
		case "ERROR":
			return errors.New(string(event.Object))
		}
	}
}

// jitter spreads the agents' calls over time.
func jitter(mean time.Duration) time.Duration {
	return mean/2 + rand.N(mean+1) //nolint:gosec // Nothing depends on its being unpredictable.
}

func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
