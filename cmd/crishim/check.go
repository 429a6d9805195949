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
	"github.com/crishim/crishim/internal/cli/output"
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
	output.CompleteWith(command, "os", "linux", "windows")
	fix := flags.Bool("fix", false, "print the manifests without the Linux-only options of their Windows workloads")
	serveTrial := flags.Bool(trialFlag, false, "")
	flags.Lookup(trialFlag).Hidden = true
	format := output.AddFlag(command)

	command.Args = func(_ *cobra.Command, args []string) error {
		switch checker.OS = strings.ToLower(checker.OS); {
		case len(args) == 0 && !*serveTrial:
			return errors.New("name a file, a directory, or - for standard input")
		case checker.OS != "linux" && checker.OS != "windows":
			return fmt.Errorf("--os is %q; use linux or windows", checker.OS)
		case *fix && *format == output.JSON:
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

func runCheck(command *cobra.Command, checker check.Checker, args []string, fix bool, format output.Format) error {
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
	case format == output.JSON:
		err = output.WriteJSON(command.OutOrStdout(), report)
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

var severityLabels = map[check.Severity]output.Span{
	check.SeverityError:      output.Red.Of("error"),
	check.SeverityWarning:    output.Yellow.Of("warning"),
	check.SeverityNotChecked: output.Cyan.Of("not checked"),
}

func printReport(out io.Writer, removed []check.Finding, report check.Report) error {
	p := output.NewPage(out)
	place := func(f check.Finding) output.Span { return output.Bold.Of(fmt.Sprintf("%s:%d: ", f.File, f.Line)) }
	for _, f := range removed {
		p.Heading(place(f), output.Green.Of("removed"), output.Plain.Of(": "+f.Object+", "+f.Field))
	}
	for _, f := range report.Findings {
		reason := ": " + string(f.Reason)
		if f.Severity == check.SeverityNotChecked {
			reason = ""
		}
		p.Heading(place(f), severityLabels[f.Severity], output.Plain.Of(reason+": "+f.Object+", "+f.Field))
		p.Detail("", f.Message)
		p.Detail("Fix: ", f.Fix)
		p.Heading()
	}
	p.Heading(output.Bold.Of(summaryLine(report.Summary)))
	return p.Flush()
}

func summaryLine(s check.Summary) string {
	line := output.Counted(s.Workloads, "workload") + ": " + output.Counted(s.Errors, "error") + ", " + output.Counted(s.Warnings, "warning")
	if s.NotChecked > 0 {
		line += fmt.Sprintf(", %d not checked", s.NotChecked)
	}
	if s.OtherObjects > 0 {
		line += "; " + output.Counted(s.OtherObjects, "other object") + " passed over"
	}
	return line + "."
}
