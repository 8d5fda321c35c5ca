package history

import (
	"strings"
	"testing"
)

func FuzzNote(f *testing.F) {
	f.Add(notePrefix + "2027-01-02T15:04:05Z] run 3 ended: success, exit 0\n")
	f.Add(notePrefix + "2027-01-02T15:04:05Z] run 3 started")
	f.Fuzz(func(t *testing.T, line string) {
		if n, ok := parseNote(line); ok && (!strings.HasPrefix(line, notePrefix) || !strings.Contains(line, n.text) || n.run != 0 && !strings.HasPrefix(n.text, "run")) {
			t.Errorf("%q is %+v", line, n)
		}
	})
}
