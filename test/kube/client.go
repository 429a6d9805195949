// Package kube is a small Kubernetes client for tests. It speaks plain REST,
// because client-go would double the time that the tests take to compile.
package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// T is the part of testing.TB that the harness uses, so that the demo can use the harness too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Cleanup(undo func())
}

// Patience is how long a wait lasts. It only bounds a failure, so it allows for a very busy machine.
// A package whose node is emulated raises it before its tests start.
var Patience = 3 * time.Minute

// Eventually polls until check returns nil, and fails the test with its last error after Patience.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	if err := Poll(Patience, check); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

// ErrHopeless ends a wait at once when a check's error wraps it.
var ErrHopeless = errors.New("no use waiting")

// Poll calls check until it returns nil or time is up, and returns its last answer.
func Poll(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil || errors.Is(err, ErrHopeless) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

// Cluster is an API server, and the node that test pods are bound to.
type Cluster struct {
	URL      string
	Token    string
	HTTP     *http.Client
	NodeName string
	// Shell runs a script on the node, and returns all its output. It is nil where the node is out of reach.
	Shell func(script string) (string, error)
}

// StatusError is the API server's refusal.
type StatusError struct {
	Code int
	Body string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Code, e.Body) }

// HasStatus reports whether err is a refusal with this HTTP status.
func HasStatus(err error, code int) bool {
	var status *StatusError
	return errors.As(err, &status) && status.Code == code
}

// Do sends body, unless it is nil, as JSON; a PATCH is a merge patch. It decodes
// the answer into reply, which may be nil, or a *string for the plain text.
func (c *Cluster) Do(method, path string, body, reply any) error {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %w", method, path, &StatusError{response.StatusCode, string(data)})
	}
	switch reply := reply.(type) {
	case nil:
		return nil
	case *string:
		*reply = string(data)
		return nil
	}
	return json.Unmarshal(data, reply)
}

// Get is Do for reading.
func (c *Cluster) Get(path string, reply any) error { return c.Do(http.MethodGet, path, nil, reply) }

// EnsureRuntimeClass makes a RuntimeClass unless one of that name exists.
func (c *Cluster) EnsureRuntimeClass(t T, name, handler string) {
	t.Helper()
	class := map[string]any{"metadata": map[string]string{"name": name}, "handler": handler}
	err := c.Do(http.MethodPost, "/apis/node.k8s.io/v1/runtimeclasses", class, nil)
	if err != nil && !HasStatus(err, http.StatusConflict) {
		t.Fatalf("create RuntimeClass %s: %v", name, err)
	}
}
