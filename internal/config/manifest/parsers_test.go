package manifest

import (
	"strings"
	"testing"
)

func FuzzSource(f *testing.F) {
	f.Add("team/reviewer@" + strings.Repeat("a1", 20))
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := ParseSource(text); err == nil && (s.String() != text || strings.Count(text, "/") != 1 || strings.Contains(text, ".")) {
			t.Errorf("%q is %+v", text, s)
		}
	})
}
