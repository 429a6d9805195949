// Package output prints the results of commands, for people and for programs.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Format is the value of -o.
type Format string

// The formats that every command has.
const (
	Text Format = "text"
	JSON Format = "json"
)

type formatFlag struct {
	chosen  Format
	offered []string
}

func (f *formatFlag) String() string { return string(f.chosen) }
func (f *formatFlag) Type() string   { return "format" }

func (f *formatFlag) Set(value string) error {
	if !slices.Contains(f.offered, value) {
		return fmt.Errorf("use %s", f.choices())
	}
	f.chosen = Format(value)
	return nil
}

func (f *formatFlag) choices() string {
	last := len(f.offered) - 1
	return strings.Join(f.offered[:last], ", ") + " or " + f.offered[last]
}

// AddFlag gives a command -o, with text, JSON and any further formats.
func AddFlag(command *cobra.Command, more ...Format) *Format {
	flag := &formatFlag{chosen: Text}
	for _, format := range append([]Format{Text, JSON}, more...) {
		flag.offered = append(flag.offered, string(format))
	}
	command.Flags().VarP(flag, "output", "o", "output format: "+flag.choices())
	CompleteWith(command, "output", flag.offered...)
	return &flag.chosen
}

// CompleteWith offers a flag's fixed values to the shell.
func CompleteWith(command *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// WriteJSON prints one indented value.
func WriteJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
