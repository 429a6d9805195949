package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

const (
	ledgerAnnotation = "crishim/ledger"
	// turnLimit is longer than any job with its rollback. A node that is silent for longer halts the rollout.
	turnLimit = 20 * time.Minute
)

// ledger is what the agents share. It is kept in one Lease, and changed by compare-and-swap.
type ledger struct {
	Revision string `json:"revision"`
	// Done counts the turns of this revision that went well.
	Done    int                `json:"done"`
	Turns   map[string]turn    `json:"turns"`
	Failed  map[string]failure `json:"failed"`
	Tainted []string           `json:"tainted"`
}

// turn is one node's leave to restart its kubelet or its shim.
type turn struct {
	Since    time.Time `json:"since"`
	WasReady bool      `json:"wasReady"`
}

func (t turn) overdue() bool { return time.Since(t.Since) > turnLimit }

type failure struct {
	Removal bool `json:"removal"`
}

// moveTo starts a new revision, which forgives the last one's failures.
func (l *ledger) moveTo(revision string) {
	if l.Revision != revision {
		l.Revision, l.Done, l.Failed = revision, 0, map[string]failure{}
		maps.DeleteFunc(l.Turns, func(_ string, t turn) bool { return t.overdue() })
	}
}

// haltedBy says why no turn is given, if so. A failed install keeps no node from leaving.
func (l *ledger) haltedBy(removal bool) string {
	for _, name := range slices.Sorted(maps.Keys(l.Failed)) {
		if !removal || l.Failed[name].Removal {
			return "The rollout is halted, because node " + name + " failed."
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.Turns)) {
		if l.Turns[name].overdue() {
			return "The rollout is halted, because node " + name + " took a turn and has not been heard from."
		}
	}
	return ""
}

// hasRoom allows one node at first, and one more for each that went well.
func (l *ledger) hasRoom(maxParallel int) bool { return len(l.Turns) < min(maxParallel, 1+l.Done) }

// editLedger reads the ledger, and writes it back if edit says so. It starts again when another agent was quicker.
func (a API) editLedger(ctx context.Context, edit func(*ledger) (bool, error)) error {
	path := a.leases() + "/" + ledgerName
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		var lease struct{ Metadata metadata }
		if err := a.get(ctx, path, &lease); err != nil {
			return err
		}
		l := ledger{Turns: map[string]turn{}, Failed: map[string]failure{}}
		if text := lease.Metadata.Annotations[ledgerAnnotation]; text != "" {
			if err := json.Unmarshal([]byte(text), &l); err != nil || l.Turns == nil || l.Failed == nil {
				return fmt.Errorf("the annotation %s of the Lease %s is damaged: remove it", ledgerAnnotation, ledgerName)
			}
		}
		if write, err := edit(&l); err != nil || !write {
			return err
		}
		text, err := json.Marshal(l)
		if err != nil {
			return err
		}
		err = a.patch(ctx, types.MergePatchType, path, fields{"metadata": fields{
			"resourceVersion": lease.Metadata.ResourceVersion, "annotations": fields{ledgerAnnotation: string(text)},
		}}, nil)
		if !apierrors.IsConflict(err) || !sleep(ctx, jitter(pause)) {
			return err
		}
	}
}

func (a API) nodeIsGone(ctx context.Context, name string) bool {
	return apierrors.IsNotFound(a.get(ctx, nodesPath+"/"+name, nil))
}

// fleetSize is the number of nodes that should run an agent.
func (a API) fleetSize(ctx context.Context) (int, error) {
	var set struct {
		Status struct{ DesiredNumberScheduled int }
	}
	err := a.get(ctx, "/apis/apps/v1/namespaces/"+a.namespace+"/daemonsets/"+daemonSetName, &set)
	return set.Status.DesiredNumberScheduled, err
}
