package screen

import (
	"testing"
)

func FuzzKeyName(f *testing.F) {
	f.Add("ctrl-alt-F5", "")
	f.Add("shift+enter", "\x1b[>1u")
	f.Add("^É", "\x1b[>4;2m\x1b[?1h")
	f.Fuzz(func(t *testing.T, name, modes string) {
		s := New(10, 4, Hooks{})
		s.feed(modes)
		if sent, err := s.Key(name); err == nil && (len(sent) == 0 || len(sent) > 32) {
			t.Errorf("%q is sent as %q", name, sent)
		}
	})
}
