package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/crishim/crishim/internal/agent/marks"
	"github.com/crishim/crishim/internal/cli/cluster"
	"github.com/crishim/crishim/internal/cli/output"
	crierrors "github.com/crishim/crishim/pkg/errors"
)

func newNodesCommand(flags *cluster.Flags) *cobra.Command {
	command := &cobra.Command{
		Use:   "nodes",
		Short: "Show the Helm chart's rollout, node by node",
		Long: `Show each node's state in the rollout, and the version and mode of its shim.

Exit codes: 1 if a node has failed, is halted or is broken, 2 if the cluster could not be asked.`,
		Args: cobra.NoArgs,
	}
	format := output.AddFlag(command)
	selector := command.Flags().StringP("selector", "l", "", "show only the nodes with these labels")
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := flags.Connect()
		if err != nil {
			return err
		}
		nodes, err := client.Fleet(command.Context(), *selector)
		if err != nil {
			return err
		}
		err = printTable(command, *format, nodes, "NODE\tSTATE\tVERSION\tMODE\tBROKEN\tMESSAGE", func(n cluster.FleetNode) []string {
			return []string{n.Name, string(n.State), n.Version, n.Mode, n.Broken, n.Message}
		})
		if err == nil && slices.ContainsFunc(nodes, func(n cluster.FleetNode) bool {
			return n.State == marks.Failed || n.State == marks.Halted || n.Broken != ""
		}) {
			return errFindings
		}
		return err
	}
	return command
}

func newReportCommand(flags *cluster.Flags) *cobra.Command {
	command := &cobra.Command{
		Use:   "report",
		Short: "Show what crishim did to each workload, or in observe mode would have done",
		Long: `Show the shims' recent decisions by namespace and workload, as the Helm chart's
agents report them. It covers every namespace unless -n names one.`,
		Args: cobra.NoArgs,
	}
	format := output.AddFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := flags.Connect()
		if err != nil {
			return err
		}
		decisions, err := client.Decisions(command.Context(), command.Flag("namespace").Value.String())
		if err != nil {
			return err
		}
		return printTable(command, *format, decisions, "NAMESPACE\tWORKLOAD\tMODE\tACTION\tREASON\tPODS\tMESSAGE", func(d cluster.WorkloadDecision) []string {
			return []string{d.Namespace, d.Workload, d.Mode, d.Action, d.Reason, strconv.Itoa(d.Pods), d.Message}
		})
	}
	return command
}

func printTable[Row any](command *cobra.Command, format output.Format, rows []Row, header string, cells func(Row) []string) error {
	if format == output.JSON {
		return output.WriteJSON(command.OutOrStdout(), rows)
	}
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, header)
	for _, row := range rows {
		line := cells(row)
		for i, cell := range line {
			line[i] = cmp.Or(crierrors.Printable(strings.Join(strings.Fields(cell), " ")), "-")
		}
		fmt.Fprintln(table, strings.Join(line, "\t"))
	}
	return table.Flush()
}
