package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/cli/manifest"
)

// Target is an object that the user has named.
type Target struct {
	Resource        Resource
	Namespace, Name string
}

// String is kind/name, as kubectl takes it.
func (t Target) String() string { return strings.ToLower(t.Resource.Kind) + "/" + t.Name }

// Targets reads "TYPE/NAME...", "TYPE NAME..." or one pod's name.
func (c *Client) Targets(ctx context.Context, args []string) ([]Target, error) {
	common := "pod"
	if len(args) > 1 && !strings.Contains(args[0], "/") {
		common, args = args[0], args[1:]
	}
	var targets []Target
	for _, arg := range args {
		typed, name, both := strings.Cut(arg, "/")
		if !both {
			typed, name = common, arg
		}
		resource, err := c.resolve(ctx, typed)
		if err != nil {
			return nil, err
		}
		targets = append(targets, Target{resource, c.Namespace, name})
	}
	return targets, nil
}

// TargetsIn finds the objects of manifests that have pods.
func (c *Client) TargetsIn(ctx context.Context, inputs manifest.Inputs) ([]Target, error) {
	var targets []Target
	objects := 0
	for file, err := range inputs.Files() {
		if err != nil {
			return nil, err
		}
		for _, object := range file.Objects() {
			objects++
			// A Rollout may take its template from a Deployment.
			if len(object.Pods()) == 0 && !object.Loosely().Get("spec.workloadRef").Exists() {
				continue
			}
			target, err := c.targetOf(ctx, object)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", file.Name, object.Line(), err)
			}
			targets = append(targets, target)
		}
		if problems := file.Problems(); len(problems) > 0 {
			return nil, errors.Join(problems...)
		}
	}
	if objects == 0 {
		// A failed command upstream in a pipe must not pass for ready workloads.
		return nil, errors.New("the input holds no Kubernetes object")
	}
	return targets, nil
}

func (c *Client) targetOf(ctx context.Context, object manifest.Object) (Target, error) {
	target := Target{Namespace: object.Get("metadata.namespace").Text(), Name: object.Get("metadata.name").Text()}
	apiVersion := object.Field("apiVersion").Text()
	if target.Name == "" || apiVersion == "" {
		return target, fmt.Errorf("the %s has no name or no apiVersion; with generateName, give what kubectl create -o yaml prints", object.Kind)
	}
	if target.Namespace == "" {
		target.Namespace = c.Namespace
	}
	var err error
	target.Resource, err = c.resolveIn(ctx, apiVersion, object.Kind)
	return target, err
}

// becomesReady is false for those of Kubernetes' own kinds that run nothing by themselves.
func (r Resource) becomesReady() bool {
	if r.is(Pods) || slices.ContainsFunc(workloads, r.is) {
		return !r.is(cronJobs)
	}
	group := r.group()
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}
