package main

import (
	"github.com/spf13/cobra"

	"github.com/crishim/crishim/internal/cli/output"
	"github.com/crishim/crishim/internal/cli/profile"
	crierrors "github.com/crishim/crishim/pkg/errors"
)

func newProfileCommand() *cobra.Command {
	const allowedFlag = "allowed-unsafe-sysctls"
	command := &cobra.Command{
		Use:   "profile",
		Short: "Describe this node for crishim check --profile",
		Long: `Print, as JSON, the sysctls that this node's kernel has and those that its
kubelet allows. With that file, crishim check judges for this node on any machine.
It needs root, changes nothing, and holds no sysctl's value.`,
		Example: "  sudo crishim profile > node.json\n  crishim check --profile node.json deploy/",
		Args:    cobra.NoArgs,
	}
	allowed := command.Flags().StringSlice(allowedFlag, []string{}, "what the kubelet allows, where it is not a process of its own, as in k3s")
	command.RunE = func(command *cobra.Command, _ []string) error {
		node, err := profile.Take(command.Context())
		if err != nil {
			return err
		}
		if command.Flags().Changed(allowedFlag) {
			node.Kubelet = &profile.Kubelet{AllowedUnsafeSysctls: *allowed}
		} else if node.Kubelet, err = profile.RunningKubelet(command.Context()); err != nil {
			command.PrintErrf("crishim: warning: %s, so the profile does not say which sysctls are allowed; give --%s\n", crierrors.Printable(err.Error()), allowedFlag)
		}
		return output.WriteJSON(command.OutOrStdout(), node)
	}
	return command
}
