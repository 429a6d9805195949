package explain

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/crishim/crishim/pkg/errors"
)

// Reasons for pods that stop short of the runtime, or get past it. Most are
// Kubernetes' own.
const (
	reasonUnschedulable errors.Reason = "Unschedulable"
	reasonGated         errors.Reason = "SchedulingGated"
	reasonNotScheduled  errors.Reason = "NotScheduled"
	reasonCreating      errors.Reason = "ContainerCreating"
	reasonUnready       errors.Reason = "ContainersNotReady"
	reasonExited        errors.Reason = "Error"
)

const (
	fixImage  = "Check the image's name and tag, the pod's imagePullSecrets, and that the node can reach the registry."
	fixEvents = "Pipe the pod's events in: kubectl describe pod NAME | crishim explain -"
)

var clusterReasons = []errors.Entry{
	{Reason: reasonUnschedulable, Class: errors.ClassNode,
		Meaning: "The scheduler finds no node that fits the pod.", Fix: "Relax what the pod asks for, or add a node that fits."},
	{Reason: reasonGated, Class: errors.ClassTransient,
		Meaning: "The pod has scheduling gates, so the scheduler leaves it alone.", Fix: "Look at the controller that should remove spec.schedulingGates."},
	{Reason: reasonNotScheduled, Class: errors.ClassUnknown,
		Meaning: "No scheduler has looked at the pod.", Fix: "Check spec.schedulerName, and that this scheduler runs."},
	{Reason: reasonCreating, Class: errors.ClassUnknown,
		Meaning: "The pod has a node, its containers have not started, and only its events say why.", Fix: fixEvents},
	{Reason: reasonUnready, Class: errors.ClassUnknown,
		Meaning: "The container runs but does not pass its startup or readiness probe.",
		Fix:     "Read its log, or run crishim explain NAMESPACE/POD on its node."},
	{Reason: reasonExited, Class: errors.ClassUnknown,
		Meaning: "The container exited with a code other than 0.", Fix: "Read its log, or run crishim explain NAMESPACE/POD on its node."},
	{Reason: "OOMKilled", Class: errors.ClassUnknown,
		Meaning: "The kernel killed the container for lack of memory.", Fix: "Raise resources.limits.memory, or make the program use less."},
	{Reason: "ErrImagePull", Class: errors.ClassUnknown, Meaning: "The image could not be pulled.", Fix: fixImage},
	{Reason: "ImagePullBackOff", Class: errors.ClassUnknown, Meaning: "The image could not be pulled, and the kubelet waits to try again.", Fix: fixImage},
	{Reason: "ErrImageNeverPull", Class: errors.ClassNode,
		Meaning: "The image is not on the node, and imagePullPolicy is Never.", Fix: "Load the image onto the node, or change imagePullPolicy."},
	{Reason: "InvalidImageName", Class: errors.ClassSpec, Meaning: "The image's name is malformed.", Fix: "Correct image."},
	{Reason: "CreateContainerConfigError", Class: errors.ClassUnknown,
		Meaning: "The kubelet cannot put the container's configuration together.",
		Fix:     "Create the Secret, ConfigMap or key that it names; for runAsNonRoot, set a numeric runAsUser."},
	{Reason: "Evicted", Class: errors.ClassNode,
		Meaning: "The kubelet evicted the pod.", Fix: "Set requests and limits for the resource that it names, or free that resource on the node."},
}

// inKubernetesWords explains a reason of Kubernetes' own, with its message.
func inKubernetesWords(reason errors.Reason, message string) Answer {
	entry, ok := Reason(string(reason))
	if !ok {
		entry = errors.Entry{Class: errors.ClassUnknown, Fix: fixEvents}
	}
	return say(reason, entry.Class, cmp.Or(sentence(message), entry.Meaning, "Kubernetes gives no message."), entry.Fix)
}

var (
	schedulerVerdict = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\d+/\d+ nodes are available|no nodes available to schedule pods`)
	})
	taintPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`taint \{([^:{}]+): ?([^{}]*)\}`) })
)

// schedulerFixes are keyed by the phrases of the scheduler's plugins.
var schedulerFixes = []struct{ phrase, fix string }{
	{"insufficient ", "Lower resources.requests, or add capacity."},
	{"too many pods", "Add a node, or raise the kubelet's maxPods."},
	{"node affinity/selector", "Correct nodeSelector or nodeAffinity, or label a node to match."},
	{"didn't match node selector", "Correct nodeSelector or nodeAffinity, or label a node to match."},
	{"anti-affinity", "Relax podAntiAffinity, or add a node."},
	{"pod affinity", "Relax podAffinity, or start the pods that it refers to."},
	{"topology spread", "Relax topologySpreadConstraints, or add a node in another domain."},
	{"free ports", "Change or remove hostPort, or add a node."},
	{"persistentvolume", "Create the PersistentVolumeClaim, and check that its StorageClass can bind it."},
	{"persistent volumes", "Create a PersistentVolume that fits the claim."},
	{"volume node affinity", "Run the pod where its volume is, or use a StorageClass with WaitForFirstConsumer."},
	{"max volume count", "Attach fewer volumes, or add a node."},
	{"were unschedulable", "Uncordon a node with kubectl uncordon."},
	{"no nodes available", "Add a node to the cluster."},
}

func unschedulable(message string) Answer {
	// What follows is about evicting other pods, and repeats the phrases.
	verdict, _, _ := strings.Cut(message, " preemption: ")
	var fixes []string
	for _, taint := range taintPattern().FindAllStringSubmatch(verdict, -1) {
		fixes = append(fixes, taintFix(taint[1], taint[2]))
	}
	lower := strings.ToLower(verdict)
	if len(fixes) == 0 && strings.Contains(lower, "taint") {
		fixes = append(fixes, "Add a toleration under spec.tolerations, or remove the taint; kubectl describe nodes lists the taints.")
	}
	for _, known := range schedulerFixes {
		if strings.Contains(lower, known.phrase) {
			fixes = append(fixes, known.fix)
		}
	}
	entry, _ := Reason(string(reasonUnschedulable))
	return say(entry.Reason, entry.Class, strings.TrimSpace("The scheduler finds no node for it. "+sentence(verdict)),
		cmp.Or(strings.Join(slices.Compact(fixes), " "), entry.Fix))
}

func taintFix(key, value string) string {
	switch {
	case strings.HasPrefix(key, "node.kubernetes.io/"):
		return "Kubernetes sets the taint " + key + " for a node's condition: mend the node."
	case value == "":
		return "Add {key: " + key + ", operator: Exists} to spec.tolerations, or remove that taint."
	}
	return "Add {key: " + key + ", value: \"" + value + "\"} to spec.tolerations, or remove that taint."
}

func sentence(text string) string {
	if text = strings.TrimSpace(text); text == "" || strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}
