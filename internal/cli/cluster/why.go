package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/crishim/crishim/internal/cli/explain"
	"github.com/crishim/crishim/internal/cli/output"
)

// Finding is one cause, with all the pods of one workload that it stops.
type Finding struct {
	Namespace string `json:"namespace"`
	// Workload is the pods' topmost owner, or a pod that has none, as in deployment/web.
	Workload  string   `json:"workload"`
	Pods      []string `json:"pods"`
	Container string   `json:"container,omitempty"`
	explain.Answer
	// Starting says that nothing has failed, and that it is too early to call it stuck.
	Starting bool `json:"starting,omitempty"`
}

// Report is the answer of Why.
type Report struct {
	Findings []Finding `json:"findings"`
	Pods     int       `json:"pods"`
	Stuck    int       `json:"stuck"`
	Starting int       `json:"starting"`
	// NotRead lists the resources that the answer had to do without.
	NotRead []string `json:"notRead,omitempty"`
}

// findings gathers problems, and shows replicas with one cause once.
type findings struct {
	list  []Finding
	index map[[5]string]int
}

func (f *findings) add(workload string, problem explain.Problem) {
	cause := problem.Cause
	if problem.Reason == explain.Unschedulable {
		cause = problem.Fix + problem.Needs // Its counts of nodes change from one pod to the next.
	} else if problem.Pod != "" {
		cause = strings.ReplaceAll(cause, problem.Pod, "")
	}
	key := [5]string{problem.Namespace, workload, problem.Container, string(problem.Reason), cause}
	at, known := f.index[key]
	if !known {
		if f.index == nil {
			f.index = map[[5]string]int{}
		}
		at, f.index[key] = len(f.list), len(f.list)
		f.list = append(f.list, Finding{problem.Namespace, workload, []string{}, problem.Container, problem.Answer, true})
	}
	finding := &f.list[at]
	finding.Starting, finding.Outlook = finding.Starting && problem.Idle, max(finding.Outlook, problem.Outlook)
	if problem.Pod != "" {
		finding.Pods = append(finding.Pods, problem.Pod)
	}
}

// Question says what Why is to look at: its targets, or else what its query chooses.
type Question struct {
	Targets []Target
	Query   Query
	// StuckAfter is how long a pod that shows no fault may take to start.
	StuckAfter time.Duration
}

// Why explains the pods that are not ready, and the workloads that have too few.
func (c *Client) Why(ctx context.Context, q Question) (Report, error) {
	s := newSnapshot(c)
	gather := s.gatherAll
	if len(q.Targets) > 0 {
		gather = s.gatherTargets
	}
	pods, objects, err := gather(ctx, q)
	if err != nil {
		return Report{}, err
	}
	report, since := Report{Pods: pods.count}, time.Now().Add(-q.StuckAfter)
	var found findings
	explained := map[string]bool{}
	add := func(meta metadata, self string, problems []explain.Problem) (stuck bool) {
		explained[meta.UID] = explained[meta.UID] || len(problems) > 0
		for _, owner := range s.owners(ctx, meta) {
			self, explained[owner.meta.UID] = owner.String(), explained[owner.meta.UID] || len(problems) > 0
		}
		for _, problem := range problems {
			problem.Idle = problem.Idle && !problem.IdleSince.Before(since)
			stuck = stuck || !problem.Idle
			found.add(self, problem)
		}
		return stuck
	}
	for _, p := range pods.troubled {
		if superseded(p, pods.newestStarted) {
			continue
		}
		if problems := s.examinePod(ctx, p); add(p.meta, "pod/"+p.meta.Name, problems) {
			report.Stuck++
		} else if len(problems) > 0 {
			report.Starting++
		}
	}
	for _, o := range objects {
		state := o.progress()
		if explained[o.meta.UID] {
			state.failed = nil // Its pods say why.
		}
		problems := s.examineWorkload(ctx, o, state)
		if len(problems) == 0 && !explained[o.meta.UID] && !state.done && !state.silent && len(q.Targets) > 0 {
			problems = append(problems, o.unexplained(state))
		}
		add(o.meta, o.String(), problems)
	}
	slices.SortStableFunc(found.list, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	report.Findings, report.NotRead = append([]Finding{}, found.list...), s.notRead()
	return report, ctx.Err()
}

func (o *object) unexplained(state progress) explain.Problem {
	said := cmp.Or(o.status.Conditions.Of("Ready").Message, o.status.Message)
	return explain.Problem{
		Namespace: o.meta.Namespace, Idle: true, IdleSince: o.meta.CreationTimestamp,
		Answer: explain.Say("WorkloadNotReady", "", strings.TrimSpace("Its status says "+state.text+", and no pod shows why. "+explain.Sentence(said)), ""),
	}
}

func (s *snapshot) gatherTargets(ctx context.Context, q Question) (pods podSet, objects []*object, err error) {
	seen := map[string]bool{}
	visit := func(p *pod) {
		if !seen[p.meta.UID] {
			seen[p.meta.UID] = true
			pods.add(p)
		}
	}
	for _, target := range q.Targets {
		o, p, err := s.readTarget(ctx, target)
		switch {
		case err != nil:
			return pods, nil, err
		case p != nil:
			visit(p)
			continue
		}
		if err := s.podsOf(ctx, o, visit); err != nil {
			return pods, nil, err
		}
		if o.resource.becomesReady() && (!o.resource.is(jobs) || o.status.Active == 0 || o.progress().failed != nil) {
			objects = append(objects, o)
		}
		if o.resource.is(cronJobs) {
			for _, job := range all[object](ctx, s, jobs, Query{Namespace: o.meta.Namespace}) {
				if ref := job.meta.controller(); ref != nil && string(ref.UID) == o.meta.UID && job.status.Active == 0 {
					s.keep(jobs, job)
					objects = append(objects, job)
				}
			}
		}
	}
	return pods, objects, nil
}

func (s *snapshot) gatherAll(ctx context.Context, q Question) (pods podSet, objects []*object, err error) {
	selector, err := labels.Parse(q.Query.Labels)
	if err != nil {
		return pods, nil, fmt.Errorf("the selector %q: %w", q.Query.Labels, err)
	}
	if err := List(ctx, s.client, Pods, q.Query, pods.add); err != nil {
		return pods, nil, err
	}
	for _, resource := range workloads {
		s.readable(resource, List(ctx, s.client, resource, Query{Namespace: q.Query.Namespace}, func(o *object) {
			s.keep(resource, o)
			// A Deployment's conditions speak for its ReplicaSets.
			if ref := o.meta.controller(); (ref == nil || ref.Kind != deployments.Kind) && !o.progress().done &&
				(selector.Matches(labels.Set(o.meta.Labels)) || selector.Matches(labels.Set(o.spec.Template.Metadata.Labels))) {
				objects = append(objects, o)
			}
		}))
	}
	return pods, objects, nil
}

// Failing reports whether anything is more than slow to start.
func (r Report) Failing() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return !f.Starting })
}

// Print adds the finding to a page. Its namespace is shown unless it is the usual one.
func (f Finding) Print(p *output.Page, usualNamespace string) {
	who := f.Workload
	if f.Namespace != usualNamespace {
		who = f.Namespace + "/" + who
	}
	if f.Container != "" {
		who += ", container " + f.Container
	}
	if f.Starting {
		p.Heading(output.Bold.Of(who+": "), output.Cyan.Of("starting"))
		p.Detail("", f.Cause)
		return
	}
	f.Answer.Print(p, who)
	const mostNamed = 3
	pods := strings.Join(f.Pods[:min(len(f.Pods), mostNamed)], ", ")
	if more := len(f.Pods) - mostNamed; more > 0 {
		pods += fmt.Sprintf(" and %d more", more)
	}
	if f.Workload != "pod/"+pods {
		p.Detail("Pods: ", pods)
	}
}

// Print adds the report to a page.
func (r Report) Print(p *output.Page, usualNamespace string) {
	podless := 0
	for _, finding := range r.Findings {
		finding.Print(p, usualNamespace)
		p.Heading()
		if len(finding.Pods) == 0 && !finding.Starting {
			podless++
		}
	}
	line := fmt.Sprintf("%s: %d stuck", output.Counted(r.Pods, "pod"), r.Stuck)
	if r.Starting > 0 {
		line += fmt.Sprintf(", %d still starting", r.Starting)
	}
	if podless > 0 {
		line += "; " + output.Counted(podless, "workload") + " short of pods"
	}
	p.Heading(output.Bold.Of(line + "."))
	if len(r.NotRead) > 0 {
		p.Heading(output.Plain.Of("This does without " + strings.Join(r.NotRead, ", ") + ", which could not be read."))
	}
}
