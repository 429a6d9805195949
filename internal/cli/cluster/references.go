package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/crishim/crishim/internal/cli/explain"
	"github.com/crishim/crishim/pkg/errors"
)

// need is a Secret or ConfigMap, or one key of it, without which a pod cannot start.
type need struct {
	resource  Resource
	name, key string
	// container is empty for a volume, and field is where the pod names it.
	container, field string
}

func (s podSpec) needs() (needs []need) {
	add := func(resource Resource, from *source, container, field string) {
		if from == nil || from.Optional {
			return
		}
		n := need{resource, cmp.Or(from.Name, from.SecretName), from.Key, container, field}
		needs = append(needs, n)
		for _, item := range from.Items {
			n.key = item.Key
			needs = append(needs, n)
		}
	}
	mounted := map[string]bool{}
	for _, c := range slices.Concat(s.InitContainers, s.Containers) {
		for _, variable := range c.Env {
			add(secrets, variable.ValueFrom.SecretKeyRef, c.Name, "the variable "+variable.Name)
			add(configMaps, variable.ValueFrom.ConfigMapKeyRef, c.Name, "the variable "+variable.Name)
		}
		for _, from := range c.EnvFrom {
			add(secrets, from.SecretRef, c.Name, "envFrom")
			add(configMaps, from.ConfigMapRef, c.Name, "envFrom")
		}
		for _, mount := range c.VolumeMounts {
			mounted[mount.Name] = true
		}
	}
	for _, v := range s.Volumes {
		// The kubelet passes over a volume that nothing mounts. The token's is Kubernetes' own.
		if !mounted[v.Name] || strings.HasPrefix(v.Name, "kube-api-access-") {
			continue
		}
		for _, from := range append(v.Projected.Sources, struct{ Secret, ConfigMap *source }{v.Secret, v.ConfigMap}) {
			add(secrets, from.Secret, "", "the volume "+v.Name)
			add(configMaps, from.ConfigMap, "", "the volume "+v.Name)
		}
	}
	return needs
}

// withReferences looks at the Secrets and ConfigMaps themselves. The kubelet names
// only the first that is missing, and goes on naming it for a while after it has come.
func (s *snapshot) withReferences(ctx context.Context, p *pod, problems []explain.Problem) []explain.Problem {
	complains := func(problem explain.Problem) bool {
		return strings.HasPrefix(problem.Needs, secrets.Kind+"/") || strings.HasPrefix(problem.Needs, configMaps.Kind+"/")
	}
	if !slices.ContainsFunc(problems, complains) && (p.Status.Phase != "Pending" || p.Status.Conditions.True("PodReadyToStartContainers")) {
		return problems
	}
	// An init container, or a CSI driver as it mounts, may create what a later container reads.
	mayCreate := len(p.spec.InitContainers) > 0 || slices.ContainsFunc(p.spec.Volumes, func(v volume) bool { return v.CSI != nil })
	var lacking []explain.Problem
	settled := map[string]bool{secrets.Kind: true, configMaps.Kind: true}
	for _, n := range p.spec.needs() {
		if n.container != "" && mayCreate && !slices.ContainsFunc(problems, func(known explain.Problem) bool { return complains(known) && known.Container == n.container }) {
			continue
		}
		answer, lacks, read := s.lookFor(ctx, p.meta.Namespace, n)
		settled[n.resource.Kind] = settled[n.resource.Kind] && read
		if lacks && !slices.ContainsFunc(lacking, func(known explain.Problem) bool { return known.Cause == answer.Cause }) {
			lacking = append(lacking, explain.Problem{Container: n.container, Answer: answer})
		}
	}
	var others []explain.Problem
	for _, problem := range problems {
		kind, _, _ := strings.Cut(problem.Needs, "/")
		switch {
		case len(lacking) > 0 && (problem.Idle || settled[kind]):
		case settled[kind]:
			problem.Answer = explain.Say(problem.Reason, errors.ClassTransient, "The "+kind+" that it lacked is there now.", "Wait for the kubelet's next attempt, which may take two minutes.")
			others = append(others, problem)
		default:
			others = append(others, problem)
		}
	}
	return append(lacking, others...)
}

func (s *snapshot) lookFor(ctx context.Context, namespace string, n need) (answer explain.Answer, lacks, read bool) {
	reason, what := explain.ConfigError, "The "+n.resource.Kind+" "+n.name
	if n.container == "" {
		reason = explain.FailedMount
	}
	result := get[keyed](ctx, s, n.resource, namespace, n.name)
	if result.object == nil && !result.missing {
		return answer, false, false
	}
	if result.object != nil {
		keys := slices.Sorted(maps.Keys(result.object.Data))
		if n.container == "" {
			keys = slices.AppendSeq(keys, maps.Keys(result.object.BinaryData))
		}
		if n.key == "" || slices.Contains(keys, n.key) {
			return answer, false, true
		}
		what += " has no key " + n.key + "; it has " + cmp.Or(someOf(keys, n.key), "none") + "."
		answer = explain.Say(reason, errors.ClassSpec, what, "Correct the key in "+n.field+", or add it.")
	} else {
		what += " does not exist in the namespace " + namespace + s.nearestName(ctx, n.resource, namespace, n.name) + "."
		answer = explain.Say(reason, errors.ClassSpec, what, "Create it, or correct its name in "+n.field+".").With(explain.Doubtful)
	}
	if maker := s.makerOf(ctx, n, namespace); maker != "" {
		answer = explain.Say(reason, errors.ClassTransient, what, "The "+maker+" is to fill it. If this lasts, look at that.")
	}
	return answer, true, true
}

// makerOf finds the object of a well-known operator that promises a Secret.
func (s *snapshot) makerOf(ctx context.Context, n need, namespace string) string {
	type maker struct {
		Metadata metadata
		Spec     struct {
			SecretName string
			Target     struct{ Name string }
		}
	}
	if !n.resource.is(secrets) {
		return ""
	}
	for _, typed := range []string{"certificates.cert-manager.io", "externalsecrets.external-secrets.io", "sealedsecrets.bitnami.com"} {
		resource := remembered(s, question{name: typed}, func() Resource {
			resource, _ := s.client.resolve(ctx, typed) // Most clusters lack it.
			return resource
		})
		if resource.Plural == "" {
			continue
		}
		for _, m := range all[maker](ctx, s, resource, Query{Namespace: namespace}) {
			if cmp.Or(m.Spec.SecretName, m.Spec.Target.Name, m.Metadata.Name) == n.name {
				return resource.Kind + " " + m.Metadata.Name
			}
		}
	}
	return ""
}

// someOf lists the few keys that are nearest to the one that was wanted.
func someOf(keys []string, wanted string) string {
	const most = 6
	edits := map[string]int{}
	for _, key := range keys {
		edits[key] = levenshtein.ComputeDistance(key, wanted)
	}
	slices.SortStableFunc(keys, func(a, b string) int { return edits[a] - edits[b] })
	if len(keys) > most {
		return strings.Join(keys[:most], ", ") + " and more"
	}
	return strings.Join(keys, ", ")
}

func (s *snapshot) nearestName(ctx context.Context, resource Resource, namespace, name string) string {
	nearest, fewest := "", min(2, len(name)/4)+1
	for _, other := range all[struct{ Metadata struct{ Name string } }](ctx, s, resource, Query{Namespace: namespace, NamesOnly: true}) {
		if edits := levenshtein.ComputeDistance(name, other.Metadata.Name); edits < fewest {
			nearest, fewest = "; the nearest is "+other.Metadata.Name, edits
		}
	}
	return nearest
}

// withPullSecrets says which credentials a refused pull had.
func (s *snapshot) withPullSecrets(ctx context.Context, p *pod, answer explain.Answer) explain.Answer {
	cause, fix := answer.Parts()
	if len(p.spec.ImagePullSecrets) == 0 {
		cause += " The pod has no imagePullSecrets."
	}
	for _, named := range p.spec.ImagePullSecrets {
		switch secret := get[keyed](ctx, s, secrets, p.meta.Namespace, named.Name); {
		case secret.missing:
			cause += " The Secret " + named.Name + " of its imagePullSecrets does not exist."
			answer.Outlook = explain.Doubtful
		case secret.object != nil && !strings.HasPrefix(secret.object.Type, "kubernetes.io/docker"):
			cause += " The Secret " + named.Name + " is not of the type kubernetes.io/dockerconfigjson."
		}
	}
	return answer.Reworded(cause, fix)
}
