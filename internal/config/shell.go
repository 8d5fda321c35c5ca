package config

import "strings"

// ShellLine is an argv as a line that sh splits into the same words. In NAME=VALUE only the value is quoted,
// so that it still assigns at the start of a line.
func ShellLine(argv []string) string {
	const special = " \t\n'\"\\$`*?[]{}()<>|&;#~!"
	words := make([]string, len(argv))
	for i, word := range argv {
		first := strings.IndexAny(word, special)
		if words[i] = word; first < 0 && word != "" {
			continue
		}
		bare := strings.IndexByte(word[:max(first, 0)], '=') + 1
		words[i] = word[:bare] + "'" + strings.ReplaceAll(word[bare:], "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}
