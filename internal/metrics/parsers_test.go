package metrics

import (
	"strings"
	"testing"
	"unicode"
)

// A command line holds secrets, and only a short plain word of it may become a label.
func FuzzProgram(f *testing.F) {
	f.Add(`cd /src && TOKEN=abc bash -lc "/usr/bin/git push"`)
	f.Add("İ")
	f.Fuzz(func(t *testing.T, command string) {
		odd := func(r rune) bool {
			return r > unicode.MaxASCII || unicode.IsSpace(r) || strings.ContainsRune(`="'/`, r)
		}
		if name := programOf(command); name == "" || len(name) > 32 || strings.ContainsFunc(name, odd) {
			t.Errorf("%q runs %q", command, name)
		}
	})
}
