package cluster

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Resource is a kind, and where the API server keeps it.
type Resource struct {
	APIVersion, Kind, Plural string
	ShortNames               []string
	ClusterWide              bool
}

// The resources that need no discovery.
var (
	Pods         = Resource{"v1", "Pod", "pods", []string{"po"}, false}
	Nodes        = Resource{"v1", "Node", "nodes", []string{"no"}, true}
	events       = Resource{"v1", "Event", "events", nil, false}
	secrets      = Resource{"v1", "Secret", "secrets", nil, false}
	configMaps   = Resource{"v1", "ConfigMap", "configmaps", nil, false}
	claims       = Resource{"v1", "PersistentVolumeClaim", "persistentvolumeclaims", nil, false}
	volumes      = Resource{"v1", "PersistentVolume", "persistentvolumes", nil, true}
	deployments  = Resource{"apps/v1", "Deployment", "deployments", []string{"deploy"}, false}
	replicaSets  = Resource{"apps/v1", "ReplicaSet", "replicasets", []string{"rs"}, false}
	statefulSets = Resource{"apps/v1", "StatefulSet", "statefulsets", []string{"sts"}, false}
	daemonSets   = Resource{"apps/v1", "DaemonSet", "daemonsets", []string{"ds"}, false}
	jobs         = Resource{"batch/v1", "Job", "jobs", nil, false}
	cronJobs     = Resource{"batch/v1", "CronJob", "cronjobs", []string{"cj"}, false}
	controllers  = Resource{"v1", "ReplicationController", "replicationcontrollers", []string{"rc"}, false}

	// workloads are Kubernetes' own kinds that make pods.
	workloads = []Resource{deployments, replicaSets, statefulSets, daemonSets, jobs, cronJobs, controllers}
)

func apiPath(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

func (r Resource) path(namespace string) string {
	if namespace == "" || r.ClusterWide {
		return path.Join(apiPath(r.APIVersion), r.Plural)
	}
	return path.Join(apiPath(r.APIVersion), "namespaces", namespace, r.Plural)
}

func (r Resource) group() string { return strings.TrimSuffix(path.Dir(r.APIVersion), ".") }

func (r Resource) is(other Resource) bool { return r.Kind == other.Kind && r.group() == other.group() }

func (r Resource) answersTo(name string) bool {
	return strings.EqualFold(name, r.Kind) || strings.EqualFold(name, r.Plural) || slices.Contains(r.ShortNames, strings.ToLower(name))
}

// inGroup takes a group as kubectl does: none, its name, the start of that, or with a version in front.
func inGroup(apiVersion, typed string) bool {
	group, version, _ := strings.Cut(apiVersion, "/")
	return typed == "" || strings.HasPrefix(group+".", strings.TrimPrefix(typed, version+".")+".")
}

// resolve finds a type as people write it: deploy, deployments.apps or Rollout.
func (c *Client) resolve(ctx context.Context, typed string) (Resource, error) {
	name, group, _ := strings.Cut(typed, ".")
	for _, r := range append([]Resource{Pods}, workloads...) {
		if r.answersTo(name) && inGroup(r.APIVersion, group) {
			return r, nil
		}
	}
	var groups metav1.APIGroupList
	if err := c.fetch(ctx, "/apis", wholeObjects, nil, &groups); err != nil {
		return Resource{}, err
	}
	versions := []string{"v1"}
	for _, g := range groups.Groups {
		versions = append(versions, g.PreferredVersion.GroupVersion)
		for _, v := range g.Versions {
			versions = append(versions, v.GroupVersion)
		}
	}
	for _, version := range versions {
		if !inGroup(version, group) {
			continue
		}
		// One group that does not answer must not hide the others.
		if r, err := c.resolveIn(ctx, version, name); err == nil {
			return r, nil
		}
	}
	return Resource{}, fmt.Errorf("the server has no type %q", typed)
}

// resolveIn finds a kind of one group and version.
func (c *Client) resolveIn(ctx context.Context, apiVersion, name string) (Resource, error) {
	for _, r := range append([]Resource{Pods}, workloads...) {
		if r.APIVersion == apiVersion && r.answersTo(name) {
			return r, nil
		}
	}
	if _, known := c.resources[apiVersion]; !known {
		var list metav1.APIResourceList
		if err := c.fetch(ctx, apiPath(apiVersion), wholeObjects, nil, &list); err != nil {
			return Resource{}, fmt.Errorf("look up %s in %s: %w", name, apiVersion, err)
		}
		c.resources[apiVersion] = nil
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				c.resources[apiVersion] = append(c.resources[apiVersion], Resource{apiVersion, r.Kind, r.Name, r.ShortNames, !r.Namespaced})
			}
		}
	}
	for _, r := range c.resources[apiVersion] {
		if r.answersTo(name) {
			return r, nil
		}
	}
	return Resource{}, fmt.Errorf("the server has no kind %s in %s", name, apiVersion)
}
