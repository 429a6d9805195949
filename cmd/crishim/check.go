package main

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crishim/crishim/internal/cli/check"
	"github.com/crishim/crishim/internal/cli/manifest"
)

// trialFlag makes check the helper that holds a trial inside a user namespace.
const trialFlag = "serve-trial"

func newCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check FILE...|-",
		Short: "Tell what would happen to workloads on this node",
		Long: `Tell what would happen to the workloads in these files, directories or standard
input, with no daemon and no cluster. Sysctls are tried on this kernel, in
throwaway namespaces. What cannot be tried is listed as not checked.

Exit codes: 0 if nothing is known to fail, 1 if something would, 2 for bad input.`,
		Example: `  crishim check deploy/
  helm template ./chart | crishim check -
  kubectl get deployments -A -o yaml | crishim check -o json -
  crishim check --os windows --fix web.yaml > web-windows.yaml`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	checker := check.Checker{OS: "linux", Judge: check.OnThisKernel("check", "--"+trialFlag)}
	if runtime.GOOS == "windows" {
		checker.OS = "windows"
	}
	flags := command.Flags()
	flags.StringVar(&checker.OS, "os", checker.OS, "target of workloads that name none: linux or windows")
	completeWith(command, "os", "linux", "windows")
	fix := flags.Bool("fix", false, "print the manifests without the Linux-only options of their Windows workloads")
	serveTrial := flags.Bool(trialFlag, false, "")
	flags.Lookup(trialFlag).Hidden = true
	format := addOutputFlag(command)

	command.Args = func(_ *cobra.Command, args []string) error {
		switch checker.OS = strings.ToLower(checker.OS); {
		case len(args) == 0 && !*serveTrial:
			return errors.New("name a file, a directory, or - for standard input")
		case checker.OS != "linux" && checker.OS != "windows":
			return fmt.Errorf("--os is %q; use linux or windows", checker.OS)
		case *fix && *format == outputJSON:
			return errors.New("--fix prints manifests in the form they came in; leave out -o json")
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if *serveTrial {
			return check.ServeTrial(command.Context(), command.InOrStdin(), command.OutOrStdout())
		}
		return runCheck(command, checker, args, *fix, *format)
	}
	return command
}

func runCheck(command *cobra.Command, checker check.Checker, args []string, fix bool, format outputFormat) error {
	files, problems := check.Load(args, command.InOrStdin())
	var removed []check.Finding
	if fix {
		for _, file := range files {
			removed = append(removed, checker.Fix(file)...)
		}
	}
	report := checker.Run(command.Context(), files)
	for _, file := range files {
		problems = append(problems, file.Problems()...)
	}
	if len(problems) == 0 && report.Summary.Workloads+report.Summary.OtherObjects == 0 {
		// A failed helm template upstream in a pipe must not pass for a clean chart.
		problems = append(problems, errors.New("the input holds no Kubernetes object"))
	}

	var err error
	switch {
	case len(problems) > 0 && (fix || len(report.Findings) == 0):
		// Part of a manifest, or a summary with nothing in it, would only mislead.
	case fix:
		if err = printManifests(command.OutOrStdout(), files); err == nil {
			err = printReport(command.ErrOrStderr(), removed, report)
		}
	case format == outputJSON:
		err = writeJSON(command.OutOrStdout(), report)
	default:
		err = printReport(command.OutOrStdout(), nil, report)
	}
	if err = errors.Join(append(problems, err)...); err != nil {
		return badInput(err)
	}
	if report.Summary.Errors > 0 {
		return errFindings
	}
	return nil
}

func printManifests(out io.Writer, files []*manifest.File) error {
	var all strings.Builder
	// kubectl reads a stream that starts with a brace as JSON, which has no separator.
	onlyJSON := true
	for i, file := range files {
		text, err := file.Text()
		if err != nil {
			return err
		}
		onlyJSON = onlyJSON && strings.HasPrefix(text, "{")
		if i > 0 && !strings.HasSuffix(all.String(), "\n") {
			all.WriteString("\n")
		}
		if i > 0 && !onlyJSON && !strings.HasPrefix(text, "---") {
			all.WriteString("---\n")
		}
		all.WriteString(text)
	}
	_, err := io.WriteString(out, all.String())
	return err
}

var severityLabels = map[check.Severity]span{
	check.SeverityError:      {red, "error"},
	check.SeverityWarning:    {yellow, "warning"},
	check.SeverityNotChecked: {cyan, "not checked"},
}

func printReport(out io.Writer, removed []check.Finding, report check.Report) error {
	p := newPage(out)
	place := func(f check.Finding) span { return span{bold, fmt.Sprintf("%s:%d: ", f.File, f.Line)} }
	for _, f := range removed {
		p.heading(place(f), span{green, "removed"}, span{"", ": " + f.Object + ", " + f.Field})
	}
	for _, f := range report.Findings {
		reason := ": " + string(f.Reason)
		if f.Severity == check.SeverityNotChecked {
			reason = ""
		}
		p.heading(place(f), severityLabels[f.Severity], span{"", reason + ": " + f.Object + ", " + f.Field})
		p.detail("", f.Message)
		p.detail("Fix: ", f.Fix)
		p.heading()
	}
	p.heading(span{bold, summaryLine(report.Summary)})
	return p.flush()
}

func summaryLine(s check.Summary) string {
	line := counted(s.Workloads, "workload") + ": " + counted(s.Errors, "error") + ", " + counted(s.Warnings, "warning")
	if s.NotChecked > 0 {
		line += fmt.Sprintf(", %d not checked", s.NotChecked)
	}
	if s.OtherObjects > 0 {
		line += "; " + counted(s.OtherObjects, "other object") + " passed over"
	}
	return line + "."
}
