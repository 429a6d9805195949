// Package check tells what would happen to a manifest's workloads on this node,
// by the rules that the daemon applies to the kubelet's requests.
package check

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/cli/manifest"
	"github.com/crishim/crishim/pkg/errors"
)

// Severity says what a finding means for the workload.
type Severity string

// The severities. Only SeverityError means that something would fail.
const (
	SeverityError      Severity = "error"
	SeverityWarning    Severity = "warning"
	SeverityNotChecked Severity = "not-checked"
)

// Finding is one remark on one field.
type Finding struct {
	File     string        `json:"file"`
	Line     int           `json:"line"`
	Object   string        `json:"object"`
	Field    string        `json:"field"`
	Severity Severity      `json:"severity"`
	Reason   errors.Reason `json:"reason"`
	Message  string        `json:"message"`
	Fix      string        `json:"fix"`
}

// Summary counts what was read and found.
type Summary struct {
	Workloads    int `json:"workloads"`
	OtherObjects int `json:"otherObjects"`
	Errors       int `json:"errors"`
	Warnings     int `json:"warnings"`
	NotChecked   int `json:"notChecked"`
}

// Report is the result for all files, in their order.
type Report struct {
	Findings []Finding `json:"findings"`
	Summary  Summary   `json:"summary"`
}

// Checker holds what a manifest does not say.
type Checker struct {
	// OS is the target of workloads that name none: "linux" or "windows".
	OS string
	// Judge holds the trials of sysctls.
	Judge Judge
}

// workload is one object's pod on its way through the checks.
type workload struct {
	file, object string
	spec         manifest.Value
	findings     []Finding
}

// Run checks the files. Fields of the wrong shape add to their file's Problems.
func (c Checker) Run(ctx context.Context, files []*manifest.File) Report {
	report := Report{Findings: []Finding{}}
	for _, file := range files {
		workloads, others := workloadsOf(file)
		report.Summary.Workloads += len(workloads)
		report.Summary.OtherObjects += others
		for _, w := range workloads {
			c.check(ctx, w)
			report.Findings = append(report.Findings, w.sorted()...)
		}
	}
	for _, finding := range report.Findings {
		switch finding.Severity {
		case SeverityError:
			report.Summary.Errors++
		case SeverityWarning:
			report.Summary.Warnings++
		case SeverityNotChecked:
			report.Summary.NotChecked++
		}
	}
	return report
}

func (c Checker) check(ctx context.Context, w *workload) {
	if containers := w.spec.Field("containers"); len(containers.Items()) == 0 {
		w.add(containers, SeverityNotChecked, NotChecked, "The pod has no containers here, so this is not the whole workload.",
			"Look at the indentation. If this is a patch, check the rendered manifest.")
	}
	windows := w.targetOS(c.OS) == "windows"
	w.checkMemory(windows)
	if windows {
		w.checkWindows()
		return
	}
	w.checkEnvironment()
	w.checkSysctls(ctx, c.Judge)
}

func workloadsOf(file *manifest.File) (workloads []*workload, others int) {
	for _, object := range file.Objects() {
		if spec, ok := object.PodSpec(); ok {
			workloads = append(workloads, &workload{file: file.Name, object: object.Name(), spec: spec})
		} else {
			others++
		}
	}
	return workloads, others
}

func (w *workload) add(at manifest.Value, severity Severity, reason errors.Reason, message, fix string) {
	w.findings = append(w.findings, Finding{w.file, at.Line(), w.object, at.Path, severity, reason, message, fix})
}

func (w *workload) sorted() []Finding {
	slices.SortStableFunc(w.findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
	return w.findings
}

func (w *workload) containers() []manifest.Value {
	return slices.Concat(w.spec.Field("initContainers").Items(), w.spec.Field("containers").Items(), w.spec.Field("ephemeralContainers").Items())
}

func (w *workload) targetOS(fallback string) string {
	selector := w.spec.Field("nodeSelector")
	for _, named := range []manifest.Value{w.spec.Get("os.name"), selector.Field(osLabel), selector.Field("beta." + osLabel)} {
		switch name := strings.ToLower(strings.TrimSpace(named.Text())); name {
		case "linux", "windows":
			return name
		case "":
		default:
			named.Complain("is %q, and must be linux or windows", named.Text())
		}
	}
	return cmp.Or(w.affinityOS(), fallback)
}

const osLabel = "kubernetes.io/os"

// affinityOS is the one OS that every term of a required node affinity asks for.
func (w *workload) affinityOS() string {
	var systems []string
	for _, term := range w.spec.Get("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms").Items() {
		system := ""
		for _, expression := range term.Field("matchExpressions").Items() {
			if values := expression.Field("values").Items(); expression.Field("key").Is(osLabel) && expression.Field("operator").Is("In") && len(values) == 1 {
				system = values[0].Text()
			}
		}
		systems = append(systems, system)
	}
	if systems = slices.Compact(systems); len(systems) == 1 {
		return systems[0]
	}
	return ""
}
