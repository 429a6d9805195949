package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/crishim/crishim/internal/cli/output"
	"github.com/crishim/crishim/internal/sys/version"
)

func newVersionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this binary",
		Example: "  crishim version -o json",
		Args:    cobra.NoArgs,
	}
	format := output.AddFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		if *format == output.JSON {
			return output.WriteJSON(command.OutOrStdout(), build)
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "crishim %s (%s, %s)\n", build.Version, build.Go, build.Platform)
		return err
	}
	return command
}
