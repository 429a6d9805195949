package explain

import (
	"slices"
	"strings"

	"github.com/crishim/crishim/pkg/errors"
)

// Taint keeps pods off a node.
type Taint struct{ Key, Value, Effect string }

// schedulerVerdict cuts the scheduler's account of the nodes out of a message.
func schedulerVerdict(message string) (string, bool) {
	if at := strings.Index(message, " nodes are available"); at >= 0 {
		return message[len(strings.TrimRight(message[:at], "0123456789/")):], true
	}
	const noNodes = "no nodes available to schedule pods"
	return noNodes, strings.Contains(message, noNodes)
}

// obstacle is what one of the scheduler's plugins says of a node.
type obstacle struct {
	phrase string
	class  errors.Class
	fix    string
}

const (
	fixZone = "The pod's volume is in another zone, or on another node. Make room for the pod there, or use a new claim whose StorageClass has volumeBindingMode: WaitForFirstConsumer."
	// FixUnbound is the advice for a claim that has no volume, if nothing more is known of it.
	FixUnbound = "A claim of the pod has no volume yet. If this lasts, kubectl describe pvc says why."
)

// obstacles are in the order of advice: what stops the nodes that fit best comes
// first. A reason takes the first phrase that it holds.
var obstacles = []obstacle{
	{"readwriteoncepod", node, "Another pod uses its ReadWriteOncePod claim. Stop that pod; a Deployment with such a claim needs one replica and the strategy Recreate."},
	{"persistentvolume's node affinity", node, fixZone},
	{"volume node affinity", node, fixZone},
	{"no available volume zone", node, fixZone},
	{"unbound immediate", transient, FixUnbound},
	{"is being deleted", node, "Its claim is being deleted: create it again once it has gone."},
	{"non-existent persistentvolume", node, "Its claim is bound to a PersistentVolume that is gone: restore that, or make a new claim."},
	{"persistent volumes", node, "Create a PersistentVolume that fits the claim."},
	{"enough free storage", node, "Ask for a smaller volume, or add storage."},
	{"max volume count", node, "Attach fewer volumes, or add a node."},
	{"existing pods anti-affinity", node, "Pods that are already running keep this one away with their own podAntiAffinity: change theirs, change this pod's labels, or add a node."},
	{"anti-affinity", node, "Relax podAntiAffinity, or add a node."},
	{"pod affinity", node, "Relax podAffinity, or start the pods that it refers to."},
	{"missing required label", node, "Label the nodes with the topologyKey of topologySpreadConstraints, or correct that key."},
	{"topology spread", node, "Relax topologySpreadConstraints, or add a node in another domain."},
	{"insufficient ", node, "Lower resources.requests, or add capacity."},
	{"too many pods", node, "Add a node, or raise the kubelet's maxPods."},
	{"cannot allocate all claims", node, "Free or add the devices that its ResourceClaims ask for."},
	{"free ports", node, "Change or remove hostPort, or add a node."},
	{"node affinity/selector", node, "Correct nodeSelector or nodeAffinity, or label a node to match."},
	{"didn't match node selector", node, "Correct nodeSelector or nodeAffinity, or label a node to match."},
	{"were unschedulable", node, "A node is cordoned: wait if it is being drained, or else run kubectl uncordon."},
	{"no nodes available", node, "Add a node to the cluster."},
}

// Unscheduled explains the scheduler's message. Recent schedulers do not name the
// taints that the pod does not tolerate, so a caller that knows them gives them.
func Unscheduled(message string, taints []Taint) Answer {
	verdict := ends(message, 4<<10)
	// What follows is about evicting other pods, and repeats the phrases.
	for _, tail := range []string{" preemption: ", " no new claims to deallocate", " still not schedulable"} {
		verdict, _, _ = strings.Cut(verdict, tail)
	}
	if before, cut := strings.CutSuffix(verdict, ". not found"); cut {
		verdict = before
	}
	cause := strings.TrimSpace("The scheduler finds no node for it. " + Sentence(verdict))
	if _, after, missing := strings.Cut(verdict, `persistentvolumeclaim "`); missing && strings.Contains(after, `" not found`) {
		name, _, _ := strings.Cut(after, `"`)
		answer := Say(Unschedulable, spec, "The PersistentVolumeClaim "+name+" does not exist in the pod's namespace.", "Create it, or correct claimName.")
		answer.Needs = "PersistentVolumeClaim/" + name
		return answer.With(Doubtful)
	}

	found := obstaclesIn(verdict)
	if strings.Contains(verdict, "taint") {
		if named := taintsIn(verdict); len(named) > 0 {
			taints = named
		}
		found = append(found, taintObstacles(taints, len(found) == 0)...)
	}
	class := node
	var fixes []string
	for _, o := range found {
		if !slices.Contains(fixes, o.fix) {
			fixes = append(fixes, o.fix)
		}
	}
	if len(found) > 0 && !slices.ContainsFunc(found, func(o obstacle) bool { return o.class != transient }) {
		class = transient
	}
	return Say(Unschedulable, class, cause, strings.Join(fixes, " "))
}

func obstaclesIn(verdict string) (found []obstacle) {
	reasons := strings.Split(strings.ToLower(verdict), ", ")
	for _, known := range obstacles {
		left := len(reasons)
		if reasons = slices.DeleteFunc(reasons, func(reason string) bool { return strings.Contains(reason, known.phrase) }); len(reasons) < left {
			found = append(found, known)
		}
	}
	return found
}

func taintsIn(verdict string) (taints []Taint) {
	for _, after := range strings.Split(verdict, "taint {")[1:] {
		inside, _, _ := strings.Cut(after, "}")
		key, value, _ := strings.Cut(inside, ":")
		taints = append(taints, Taint{Key: key, Value: strings.TrimSpace(value)})
	}
	return taints
}

// taintObstacles advises a toleration only for a taint that someone set to choose pods.
func taintObstacles(taints []Taint, alone bool) (found []obstacle) {
	if len(taints) == 0 {
		return []obstacle{{class: node, fix: "kubectl crishim why names the taints. Add one to spec.tolerations only if it reserves nodes for such pods; that of a node that is starting or going will pass."}}
	}
	for _, taint := range taints {
		key := taint.Key
		holds := func(parts ...string) bool {
			return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(key, part) })
		}
		switch {
		case key == "node.kubernetes.io/unschedulable":
			found = append(found, obstaclesIn("were unschedulable")...)
		case key == "node.kubernetes.io/not-ready" || key == "node.kubernetes.io/network-unavailable":
			found = append(found, obstacle{class: node, fix: "A node is starting, or is not ready (taint " + key + "): wait for it, and if this lasts, mend the node."})
		case holds("uninitialized", "not-ready", "NotReady", "unregistered", "startup-taint", "ignore-taint.cluster-autoscaler", "readiness.k8s.io/"):
			found = append(found, obstacle{class: transient, fix: "A node is still starting (taint " + key + "): wait for it, and if this lasts, look at the add-on that should remove the taint."})
		case holds("ClusterAutoscaler", "karpenter.sh/disrupt", "/shutdown", "/out-of-service", "node-termination"):
			found = append(found, obstacle{class: transient, fix: "A node is being removed (taint " + key + "): wait for another to take its place."})
		case strings.HasPrefix(key, "node.kubernetes.io/"):
			found = append(found, obstacle{class: node, fix: "Kubernetes sets the taint " + key + " for a node's condition: mend the node."})
		case key == "node-role.kubernetes.io/control-plane" || key == "node-role.kubernetes.io/master":
			if alone && len(taints) == 1 {
				found = append(found, obstacle{class: node, fix: "Only the control plane is left: add a worker, or in a test cluster remove the taint " + key + "."})
			}
		case taint.Value == "":
			found = append(found, obstacle{class: node, fix: "Add {key: " + key + ", operator: Exists} to spec.tolerations, or remove that taint."})
		default:
			found = append(found, obstacle{class: node, fix: "Add {key: " + key + ", value: \"" + taint.Value + "\"} to spec.tolerations, or remove that taint."})
		}
	}
	return found
}
