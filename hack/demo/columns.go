//go:build linux

package main

import (
	"fmt"
	"strings"
)

// sideBySide wraps two texts into two columns.
func sideBySide(left, right string, width int) string {
	column := (width - len("  ") - len(" | ")) / 2
	lefts, rights := wrap(left, column), wrap(right, column)
	rows := max(len(lefts), len(rights))
	lefts, rights = append(lefts, make([]string, rows-len(lefts))...), append(rights, make([]string, rows-len(rights))...)
	var table strings.Builder
	for i := range rows {
		table.WriteString(strings.TrimRight(fmt.Sprintf("  %-*s | %s", column, lefts[i], rights[i]), " ") + "\n")
	}
	return table.String()
}

func wrap(text string, width int) []string {
	var lines []string
	for paragraph := range strings.SplitSeq(text, "\n") {
		rest := []rune(paragraph)
		for len(rest) > width {
			cut := width
			for cut > 0 && rest[cut] != ' ' {
				cut--
			}
			if cut == 0 {
				cut = width
			}
			lines = append(lines, string(rest[:cut]))
			rest = []rune(strings.TrimLeft(string(rest[cut:]), " "))
		}
		lines = append(lines, string(rest))
	}
	return lines
}
