package kubeletconf

import (
	"strings"
)

// SplitWords splits a command line at white space outside quotes. Backslashes
// escape for systemd, and are part of a path on Windows.
func SplitWords(line, nodeOS string) []string {
	var words []string
	var word strings.Builder
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && i+1 < len(line) && (nodeOS != windows || line[i+1] == '"'):
			i++
			word.WriteByte(line[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\'' && nodeOS != windows):
			quote = c
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteByte(c)
		}
		inWord = true
	}
	if inWord {
		words = append(words, word.String())
	}
	return words
}

// FlagValue is the last value of a flag, as the kubelet reads it.
func FlagValue(args []string, flag string) (value string, found bool) {
	values := flagValues(args, flag)
	if len(values) == 0 {
		return "", false
	}
	return values[len(values)-1], true
}

func flagValues(args []string, flag string) (values []string) {
	for i, arg := range args {
		name, inline, hasInline := strings.Cut(arg, "=")
		switch {
		case strings.ReplaceAll(name, "_", "-") != flag:
		case hasInline:
			values = append(values, inline)
		case i+1 < len(args):
			values = append(values, args[i+1])
		}
	}
	return values
}
