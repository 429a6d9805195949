package agent

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crishim/crishim/internal/agent/marks"
)

type metadata struct {
	Name, ResourceVersion string
	Labels, Annotations   map[string]string
}

type node struct {
	Metadata metadata
	// Taints are written back whole, so they keep every field.
	Spec   struct{ Taints []fields }
	Status struct{ Conditions []condition }
}

type condition struct{ Type, Status, Reason, Message string }

func (n *node) condition(kind string) condition {
	if i := slices.IndexFunc(n.Status.Conditions, func(c condition) bool { return c.Type == kind }); i >= 0 {
		return n.Status.Conditions[i]
	}
	return condition{}
}

func (n *node) ready() bool { return n.condition("Ready").Status == "True" }

// markNode writes the labels, the message and the condition, if any differs.
func (a *Agent) markNode(ctx context.Context) error {
	n := a.node.get()
	if n == nil {
		return fmt.Errorf("the Node %s is gone", a.Node)
	}
	var version, mode string
	var want condition
	if a.status != nil {
		version, mode = labelValue(a.status.Version), string(a.status.Mode)
		want = condition{marks.BrokenCondition, "False", "NoNodeFault", "crishim sees no fault that keeps every pod from starting."}
		if broken := a.status.Broken; broken != nil {
			want = condition{marks.BrokenCondition, "True", string(broken.Reason), broken.Message}
		}
	} else if a.state == marks.Installed {
		want = condition{marks.BrokenCondition, "Unknown", "ShimDoesNotAnswer", "Run crishim doctor on the node."}
	}
	labels := changes(n.Metadata.Labels, map[string]string{marks.StateLabel: string(a.state), marks.VersionLabel: version, marks.ModeLabel: mode})
	annotations := changes(n.Metadata.Annotations, map[string]string{marks.MessageAnnotation: a.message})
	patch := fields{"metadata": fields{"labels": labels, "annotations": annotations}}
	switch had := n.condition(marks.BrokenCondition); {
	case had == want && len(labels)+len(annotations) == 0:
		return nil
	case had == want:
	case want == condition{}:
		patch["status"] = fields{"conditions": []fields{{"type": had.Type, "$patch": "delete"}}}
	default:
		entry := fields{"type": want.Type, "status": want.Status, "reason": want.Reason, "message": want.Message, "lastHeartbeatTime": metav1.Now()}
		if had.Status != want.Status {
			entry["lastTransitionTime"] = metav1.Now()
		}
		patch["status"] = fields{"conditions": []fields{entry}}
	}
	// The status subresource takes metadata too, so the agent needs no right to a Node's spec.
	return a.patchNode(ctx, types.StrategicMergePatchType, "/status", patch)
}

func (a *Agent) patchNode(ctx context.Context, kind types.PatchType, subresource string, patch fields) error {
	var patched node
	err := a.API.patch(ctx, kind, nodesPath+"/"+a.Node+subresource, patch, &patched)
	if err == nil {
		a.node.set(&patched)
	}
	return err
}

// changes is the patch that gives a map these values, of which an empty one deletes its key.
func changes(have, want map[string]string) fields {
	patch := fields{}
	for key, value := range want {
		if have[key] != value && value == "" {
			patch[key] = nil
		} else if have[key] != value {
			patch[key] = value
		}
	}
	return patch
}

// labelValue fits a version such as v1.2.3+dirty or (devel) into a label.
func labelValue(version string) string {
	value := strings.Trim(strings.ReplaceAll(version, "+", "_"), "()")
	if len(validation.IsValidLabelValue(value)) > 0 {
		return "unknown"
	}
	return value
}

type taintState struct {
	// listed is set while the ledger may count this node as tainted.
	listed bool
	next   time.Time
}

// syncTaint taints a broken node, unless that would take more than a share of the fleet out of use.
func (a *Agent) syncTaint(ctx context.Context, percent int) error {
	n := a.node.get()
	if n == nil {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(taint fields) bool { return taint["key"] == marks.BrokenTaint })
	has, want := len(others) < len(n.Spec.Taints), percent > 0 && a.status != nil && a.status.Broken != nil
	write := func(taints []fields) error {
		return a.patchNode(ctx, types.MergePatchType, "", fields{"metadata": fields{"resourceVersion": n.Metadata.ResourceVersion}, "spec": fields{"taints": taints}})
	}
	switch {
	case want && !has && time.Now().After(a.taint.next):
		a.taint = taintState{listed: true, next: time.Now().Add(jitter(time.Minute))}
		if allowed, err := a.reserveTaint(ctx, percent); err != nil || !allowed {
			return err
		}
		a.taint.next = time.Time{}
		return write(append(others, fields{"key": marks.BrokenTaint, "effect": "NoSchedule"}))
	case !want && has:
		a.taint.listed = true
		if err := write(others); err != nil {
			return err
		}
	}
	if want || !a.taint.listed {
		return nil
	}
	err := a.API.editLedger(ctx, func(l *ledger) (bool, error) {
		listed := slices.Contains(l.Tainted, a.Node)
		l.Tainted = slices.DeleteFunc(l.Tainted, func(name string) bool { return name == a.Node })
		return listed, nil
	})
	a.taint = taintState{listed: err != nil}
	return err
}

func (a *Agent) reserveTaint(ctx context.Context, percent int) (allowed bool, err error) {
	fleet, err := a.API.fleetSize(ctx)
	if err != nil {
		return false, err
	}
	limit := fleet * percent / 100
	err = a.API.editLedger(ctx, func(l *ledger) (bool, error) {
		l.Tainted = slices.DeleteFunc(l.Tainted, func(name string) bool { return name == a.Node })
		// Broken nodes are often replaced. Each attempt asks after one, which keeps the calls few.
		if count := len(l.Tainted); count > 0 && count >= limit {
			if i := rand.N(count); a.API.nodeIsGone(ctx, l.Tainted[i]) { //nolint:gosec // Any choice will do.
				l.Tainted = slices.Delete(l.Tainted, i, i+1)
			}
		}
		allowed = len(l.Tainted) < limit
		l.Tainted = append(l.Tainted, a.Node)
		return allowed, nil
	})
	return allowed, err
}
