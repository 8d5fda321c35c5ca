package tui

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

func TestTextFieldEditsAsAShellDoes(t *testing.T) {
	plain := func(code rune) tea.Msg { return tea.KeyPressMsg{Code: code} }
	ctrl := func(code rune) tea.Msg { return tea.KeyPressMsg{Code: code, Mod: tea.ModCtrl} }
	alt := func(code rune) tea.Msg { return tea.KeyPressMsg{Code: code, Mod: tea.ModAlt} }
	left, back := plain(tea.KeyLeft), plain(tea.KeyBackspace)
	for _, c := range []struct {
		from string
		keys []tea.Msg
		want string
	}{
		{"ac", []tea.Msg{left, tea.KeyPressMsg{Code: 'b', Text: "b"}}, "ab|c"},
		{"", []tea.Msg{tea.KeyPressMsg{Code: tea.KeyExtended, Text: "home"}}, "home|"},
		{"", []tea.Msg{left, back, plain(tea.KeyRight), plain(tea.KeyDelete), ctrl('w'), alt('d'), ctrl('v')}, "|"},
		{"ae\u0301👩‍💻", []tea.Msg{back, left}, "a|e\u0301"},
		{"日本", []tea.Msg{plain(tea.KeyHome), plain(tea.KeyDelete), ctrl('f')}, "本|"},
		{"one two  ", []tea.Msg{ctrl('w')}, "one |"},
		{"one two three", []tea.Msg{ctrl('a'), alt('f'), alt('d')}, "one| three"},
		{"one two", []tea.Msg{alt('b'), ctrl('u'), ctrl('e')}, "two|"},
		{"one two", []tea.Msg{alt('b'), ctrl('k')}, "one |"},
		{"", []tea.Msg{tea.PasteMsg{Content: "a\nb\r\n"}}, "a b|"},
	} {
		f := newTextField(c.from)
		for _, key := range c.keys {
			f.input(key)
		}
		if got := f.before + "|" + f.after; got != c.want {
			t.Errorf("%q after %v is %q, want %q", c.from, c.keys, got, c.want)
		}
	}
}

func TestTextFieldFillsItsWidthAndShowsTheCursor(t *testing.T) {
	for width := 2; width < 16; width++ {
		f := newTextField("a日本b語 cd")
		for _, code := range []rune{tea.KeyLeft, tea.KeyRight} {
			for range 9 {
				f.input(tea.KeyPressMsg{Code: code})
				view := f.view(width)
				if ansi.StringWidth(view) != width || !strings.Contains(view, "\x1b[7m"+firstCharacter(f.after+" ")) {
					t.Fatalf("%q|%q in %d cells is %q", f.before, f.after, width, view)
				}
			}
		}
	}
}
