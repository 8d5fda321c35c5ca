package logs

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
)

// FuzzGrep compares the search by words with trying every line.
func FuzzGrep(f *testing.F) {
	const text = "00000100 ok\nan ERROR here\n\npanic: 世界\n5 \u212aelvin pa\u017fs\nÉcole error 404\nabab*\n"
	for _, pattern := range []string{
		`^00000100`, `(?i)error|panic`, `(?i)kelvin`, `(?i)pass`, `(?i)école`, `^$`, `e(rr)+or \d{3}`, `(ab){0,2}\*`, `ok\nan`, `世|x*`, `(?i)\nP`, `k$`,
	} {
		f.Add(pattern, text)
		f.Add(pattern, strings.Repeat("000 the panel\n", 200)+text)
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return
		}
		lines := []byte(Clean(text) + "\n")
		var want []byte
		for line := range bytes.Lines(lines) {
			if re.Match(line[:len(line)-1]) {
				want = append(want, line...)
			}
		}
		if got := newGrep(re).filter(lines); !bytes.Equal(got, want) {
			t.Errorf("%q selects %q, want %q", pattern, got, want)
		}
	})
}
