package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crishim/crishim/internal/cli/output"
	"github.com/crishim/crishim/internal/sys/text"
	"github.com/crishim/crishim/pkg/translate"
)

func newTranslateCommand() *cobra.Command {
	var nodeOS string
	command := &cobra.Command{
		Use:   "translate --os windows|linux FILE|-",
		Short: "Fit an OCI config.json to an operating system",
		Long: `Remove from an OCI runtime spec what the OS cannot honour, as the daemon does.
The spec goes to standard output and the edits to standard error. The exit code
is 1 for a spec that is refused, and 2 for one that cannot be read.`,
		Example: `  crishim translate --os windows config.json > windows.json
  ctr oci spec | crishim translate --os windows -`,
		Args: cobra.ExactArgs(1),
	}
	command.Flags().StringVar(&nodeOS, "os", "", "the node's OS: windows or linux")
	output.CompleteWith(command, "os", string(translate.Windows), string(translate.Linux))
	command.RunE = func(command *cobra.Command, args []string) error {
		if known := translate.OS(nodeOS); known != translate.Windows && known != translate.Linux {
			return badInput(errors.New("say which OS the spec is for: --os windows or --os linux"))
		}
		spec, err := readOCISpec(args[0], command.InOrStdin())
		if err != nil {
			return badInput(err)
		}
		fitted, result, err := translate.Spec(spec, translate.Node{OS: translate.OS(nodeOS)})
		if err != nil {
			return badInput(fmt.Errorf("%s: %w", args[0], err))
		}
		if result.Refusal != nil {
			return errors.New(result.Refusal.String())
		}
		for _, edit := range result.Edits {
			command.PrintErrf("dropped %s = %s: %s\n", edit.Field, edit.Old, edit.Why)
		}
		_, err = command.OutOrStdout().Write(fitted)
		return err
	}
	return command
}

// readOCISpec takes a byte order mark and UTF-16 too, as PowerShell saves them.
func readOCISpec(name string, stdin io.Reader) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		stdin = file
	}
	spec, err := text.Read(stdin, translate.MaxSpecBytes)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", name, err)
	case strings.TrimSpace(spec) == "":
		return nil, fmt.Errorf("%s is empty; give an OCI config.json", name)
	default:
		return []byte(spec), nil
	}
}
