package explain

import (
	"regexp"
	"strings"
	"sync"

	"github.com/crishim/crishim/pkg/errors"
)

// wording recognises one message of the kubelet or of a controller.
type wording struct {
	// holds is a phrase of the message, which spares most messages the pattern.
	holds, pattern string
	reason         errors.Reason
	class          errors.Class
	outlook        Outlook
	// cause, fix and needs may name the pattern's groups, as in ${1}.
	cause, fix, needs string
}

const (
	spec, node, transient = errors.ClassSpec, errors.ClassNode, errors.ClassTransient

	mountOf = `MountVolume\.\w+ failed for volume "([^"]*)" ?: `
	// rest is the end of a message, without what a log line has after it.
	rest = `(.*?)\.?(?:" \w+=.*)?$`

	fixKey   = "Correct the key, add it, or mark the reference optional."
	fixProbe = "Check the probe's port, path or command against the program, and read the program's log."
)

func volumeWordings() []wording {
	const volume = "MountVolume."
	return []wording{
		{
			volume, mountOf + `.*kubernetes\.io~(?:projected|secret|downward-api)/.*no space left on device`, errors.MemoryLimitTooLow, spec, Doubtful,
			"The pod's memory limit is too low even for its service-account token or Secret. Such a volume lives in memory, and is only as large as that limit; no disk is full.",
			"Raise resources.limits.memory, and write mebibytes as Mi: 128m means thousandths of a byte.", "",
		},
		{
			volume, mountOf + `.*("kube-root-ca\.crt" not found|not registered|failed to sync \w+ cache)`, FailedMount, transient, MayPass,
			"The kubelet cannot yet read what the volume ${1} holds.", "If this lasts, check the node's connection to the API server.", "",
		},
		{volume, mountOf + `.*\bsecrets? "([^"]*)" not found`, FailedMount, spec, Doubtful, "The Secret ${2} does not exist in the pod's namespace.", "Create it, or correct the volume ${1}.", "Secret/${2}"},
		{volume, mountOf + `.*\bconfigmaps? "([^"]*)" not found`, FailedMount, spec, Doubtful, "The ConfigMap ${2} does not exist in the pod's namespace.", "Create it, or correct the volume ${1}.", "ConfigMap/${2}"},
		{volume, mountOf + `.*references non-existent secret key: ([\w.-]+)`, FailedMount, spec, Lasts, "The Secret of the volume ${1} has no key ${2}.", fixKey, "Secret/"},
		{volume, mountOf + `.*references non-existent config key: ([\w.-]+)`, FailedMount, spec, Lasts, "The ConfigMap of the volume ${1} has no key ${2}.", fixKey, "ConfigMap/"},
		{
			volume, mountOf + `hostPath type check failed: ` + rest, FailedMount, node, MayPass,
			"The hostPath of the volume ${1} does not fit its type on this node: ${2}.", "Create it on the node, or correct the volume's path or type.", "",
		},
		{
			volume, mountOf + `.*driver name (\S+) not found in the list of registered CSI drivers`, FailedMount, node, MayPass,
			"The CSI driver ${2} of the volume ${1} does not run on this node.", "Install the driver, or look at its pod on this node.", "",
		},
		{
			volume, mountOf + `.*(?i:deadline ?exceeded|timed? ?out)`, FailedMount, transient, MayPass,
			"The storage driver did not mount the volume ${1} in time.", "", "",
		},
		{volume, mountOf + `(?:rpc error: code = \w+ desc = )?` + rest, FailedMount, transient, MayPass, "The volume ${1} cannot be mounted: ${2}.", "", ""},
		{
			"Multi-Attach", `Multi-Attach error for volume "([^"]*)"`, "FailedAttachVolume", transient, MayPass,
			"The volume ${1} is still attached to another node, and can be attached to only one.",
			"Wait for its other pod to stop. A Deployment with such a volume needs the strategy Recreate.", "",
		},
		{
			" failed for volume ", `(?:Attach|Map)Volume\.\w+ failed for volume "([^"]*)" ?: (?:rpc error: code = \w+ desc = )?` + rest, "FailedAttachVolume", transient, MayPass,
			"The volume ${1} cannot be attached: ${2}.", "", "",
		},
		{
			"nable to attach or mount volumes", `unmounted volumes=\[([^\]]*)\]`, FailedMount, transient, MayPass,
			"The kubelet is still waiting for the volumes ${1}.", "", "",
		},
		{
			"storageclass.storage.k8s.io", `storageclass\.storage\.k8s\.io "([^"]*)" not found`, "ProvisioningFailed", spec, Doubtful,
			"The StorageClass ${1} does not exist.", "Correct the claim's storageClassName, or create the class.", "",
		},
		{"failed to provision volume", `failed to provision volume with ` + rest, "ProvisioningFailed", node, MayPass, "No volume can be made with ${1}.", "", ""},
	}
}

func containerWordings() []wording {
	const probe, hook = `(?i)(readiness|liveness|startup) probe (?:failed|errored)[^:]*:`, ` lifecycle hook .*?(?:failed - error: |failed: )`
	return []wording{
		{
			" probe ", probe + `.*(?:deadline exceeded|timed out|timeout)`, unhealthy, transient, MayPass,
			"The container's ${1} probe gets no answer in time.", "Raise the probe's timeoutSeconds, or find out why the program is slow to answer.", "",
		},
		{
			" probe ", probe + `.*exec: "([^"\s]*)[^"]*": (?:executable file not found|stat )`, unhealthy, spec, Lasts,
			"The container's ${1} probe runs ${2}, which the image does not have.", "Correct the probe's command, or use httpGet, tcpSocket or grpc.", "",
		},
		{
			" probe ", probe + `.*:(\d+): connect: connection refused`, unhealthy, transient, MayPass,
			"The container's ${1} probe finds nothing listening on port ${2}.",
			"If this lasts, check that the program listens on that port, and not only on localhost. A slow start needs a startupProbe.", "",
		},
		{" probe ", probe + ` ?$`, unhealthy, transient, MayPass, "The container's ${1} probe fails, with no output.", fixProbe, ""},
		{" probe ", probe + ` ` + rest, unhealthy, transient, MayPass, "The container's ${1} probe fails: ${2}.", fixProbe, ""},
		{"PreStopHook", `PreStopHook`, "FailedPreStopHook", spec, MayPass, "", "", ""},
		{" lifecycle hook ", hook + `.*exited with (\d+)`, hookFailed, spec, Doubtful, "A hook of the container exited with code ${1}. After a failed postStart hook the kubelet kills the container.", "", ""},
		{"PostStartHook", `PostStartHook`, hookFailed, spec, Doubtful, "", "", ""},
		{" lifecycle hook ", hook, hookFailed, spec, Doubtful, "A hook of the container failed. After a failed postStart hook the kubelet kills the container.", "", ""},
		{"couldn't find key", `couldn't find key (\S+) in (Secret|ConfigMap) (?:[\w-]+/)?([\w.-]*\w)`, ConfigError, spec, Lasts, "The ${2} ${3} has no key ${1}.", fixKey, "${2}/${3}"},
		{`" not found`, `\bsecrets? "([^"]*)" not found`, ConfigError, spec, Doubtful, "The Secret ${1} does not exist in the pod's namespace.", "Create it, or correct its name.", "Secret/${1}"},
		{`" not found`, `\bconfigmaps? "([^"]*)" not found`, ConfigError, spec, Doubtful, "The ConfigMap ${1} does not exist in the pod's namespace.", "Create it, or correct its name.", "ConfigMap/${1}"},
		{
			"has runAsNonRoot", `image will run as root`, ConfigError, spec, Lasts, "The container has runAsNonRoot, but its image runs as root.",
			"Set securityContext.runAsUser to a user other than 0, or give the image a numeric USER.", "",
		},
		{
			"has runAsNonRoot", `non-numeric user \(([^)]*)\)`, ConfigError, spec, Lasts,
			"The container has runAsNonRoot, but its image names its user (${1}), and the kubelet can check only a number.", "Set securityContext.runAsUser to that user's id.", "",
		},
		{"breaks non-root policy", `runAsUser\w* .*breaks`, ConfigError, spec, Lasts, "The container has runAsNonRoot, but is set to run as root.", "Set another securityContext.runAsUser, or remove runAsNonRoot.", ""},
		{"invalid reference format", `image (?:name|tag|reference) "([^"]*)".*(invalid reference format.*?)(?:" \w+=.*)?$`, "InvalidImageName", spec, Lasts, `The image's name "${1}" is malformed: ${2}.`, "", ""},
		{"pull policy of Never", `image "([^"]*)" is not present`, "ErrImageNeverPull", node, Doubtful, "The image ${1} is not on the node, and imagePullPolicy is Never.", "", ""},
		{
			"pull QPS exceeded", `QPS`, pullFailed, transient, MayPass,
			"The kubelet has put off the pull, since it starts only so many a second.", "If this lasts, raise the kubelet's registryPullQPS.", "",
		},
		{"forbidden sysctl", `forbidden sysctl: "([^"]*)" not (?:allow|white)listed`, errors.SysctlForbidden, node, Lasts, "The kubelet does not allow the sysctl ${1}.", "", ""},
		{"low on resource", `low on resource: ([\w-]+)`, "Evicted", node, MayPass, "The kubelet evicted the pod, since the node was low on ${1}.", "", ""},
	}
}

func admissionWordings() []wording {
	return []wording{
		{
			"exceeded quota", `exceeded quota: ([^,]*), ` + rest, FailedCreate, spec, Doubtful,
			"The ResourceQuota ${1} has no room for another pod: ${2}.", "Raise the quota, ask for less, or free what other pods hold.", "",
		},
		{"failed quota", `failed quota: ([^:]*): must specify ` + rest, FailedCreate, spec, Lasts, "The ResourceQuota ${1} wants every container to set ${2}.", "Set those under resources.", ""},
		{"status unknown for quota", `quota`, FailedCreate, transient, MayPass, "A new ResourceQuota has not been counted yet.", "If this lasts, check the controller manager.", ""},
		{
			"violates PodSecurity", `violates PodSecurity "([^"]*)": ` + rest, FailedCreate, spec, Lasts,
			"The namespace enforces the Pod Security level ${1}, which refuses the pod: ${2}.", "Change these settings in the pod's template.", "",
		},
		{
			"failed calling webhook", `failed calling webhook "([^"]*)"`, FailedCreate, transient, MayPass,
			"The admission webhook ${1} does not answer, so the API server refuses the object.", "If this lasts, look at the webhook's pods and Service.", "",
		},
		{"denied the request", `admission webhook "([^"]*)" denied the request:? ?` + rest, FailedCreate, spec, Lasts, "The admission webhook ${1} refuses it: ${2}.", "", ""},
		{"denied request", `ValidatingAdmissionPolicy '([^']*)'.*denied request: ` + rest, FailedCreate, spec, Lasts, "The ValidatingAdmissionPolicy ${1} refuses it: ${2}.", "", ""},
		{
			"looking up service account", `serviceaccount "([^"]*)" not found`, FailedCreate, spec, Doubtful,
			"The ServiceAccount ${1} does not exist in the namespace.", "Create it, or correct serviceAccountName.", "",
		},
		{" usage per ", `is forbidden: \[?(m\w+mum .*?)\]?$`, FailedCreate, spec, Lasts, "A LimitRange of the namespace refuses the pod: ${1}.", "Bring resources within that range.", ""},
		{" is invalid: ", `Pod "[^"]*" is invalid: ` + rest, FailedCreate, spec, Lasts, "The API server finds the pod invalid: ${1}.", "Correct the pod's template.", ""},
		{" is forbidden: ", `(?:creating|error): pods "[^"]*" is forbidden: ` + rest, FailedCreate, spec, Doubtful, "The API server refuses the pod: ${1}.", "", ""},
	}
}

type compiledWording struct {
	wording
	expression func() *regexp.Regexp
}

// wordings are tried in order. Admission comes first, since a webhook may say anything.
var wordings = sync.OnceValue(func() (compiled []compiledWording) {
	for _, group := range [][]wording{admissionWordings(), volumeWordings(), containerWordings()} {
		for _, w := range group {
			compiled = append(compiled, compiledWording{w, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(w.pattern) })})
		}
	}
	return compiled
})

// kubernetesWords explains what the kubelet or a controller says of a pod that never reaches the runtime, or is past it.
func kubernetesWords(message string) (Answer, bool) {
	message = ends(message, 4<<10)
	for _, w := range wordings() {
		if !strings.Contains(message, w.holds) {
			continue
		}
		if match := w.expression().FindStringSubmatchIndex(message); match != nil {
			fill := func(template string) string {
				return string(w.expression().ExpandString(nil, template, message, match))
			}
			cause := fill(w.cause)
			if w.reason == unhealthy {
				cause = strings.NewReplacer("'s Readiness", "'s readiness", "'s Liveness", "'s liveness", "'s Startup", "'s startup").Replace(cause)
			}
			answer := Say(w.reason, w.class, cause, fill(w.fix)).With(w.outlook)
			answer.Needs = fill(w.needs)
			return answer, true
		}
	}
	return Answer{}, false
}
