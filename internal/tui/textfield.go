package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"harness/internal/ui"
)

// textField is one line of typing, with a shell's keys. It is not Bubbles' textinput, because that
// searches PATH for clipboard programs at every start of the binary.
type textField struct {
	before, after string // the cursor
	scrolled      int    // cells that are out of sight on the left
}

func newTextField(value string) *textField {
	f := &textField{}
	f.set(value)
	return f
}

func (f *textField) value() string { return f.before + f.after }

func (f *textField) set(value string) { *f = textField{before: ui.Clean(value)} }

func (f *textField) input(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.PasteMsg:
		f.before += ui.Clean(strings.TrimRight(msg.Content, "\r\n"))
	case tea.KeyPressMsg:
		if f.before += ui.Clean(msg.Text); msg.Text == "" {
			f.edit(msg.String())
		}
	}
}

func (f *textField) edit(key string) {
	switch key {
	case "left", "ctrl+b":
		f.moveTo(f.previousCharacter())
	case "right", "ctrl+f":
		f.moveTo(len(f.before) + len(firstCharacter(f.after)))
	case "alt+left", "ctrl+left", "alt+b":
		f.moveTo(f.wordStart())
	case "alt+right", "ctrl+right", "alt+f":
		f.moveTo(len(f.value()) - len(pastWord(f.after)))
	case "home", "ctrl+a":
		f.moveTo(0)
	case "end", "ctrl+e":
		f.moveTo(len(f.value()))
	case "backspace", "shift+backspace", "ctrl+h":
		f.before = f.before[:f.previousCharacter()]
	case "delete", "ctrl+d":
		f.after = f.after[len(firstCharacter(f.after)):]
	case "alt+backspace", "ctrl+backspace", "ctrl+w":
		f.before = f.before[:f.wordStart()]
	case "alt+delete", "ctrl+delete", "alt+d":
		f.after = pastWord(f.after)
	case "ctrl+u":
		f.before = ""
	case "ctrl+k":
		f.after = ""
	}
}

func (f *textField) moveTo(offset int) {
	text := f.value()
	f.before, f.after = text[:offset], text[offset:]
}

func (f *textField) previousCharacter() (offset int) {
	for next := 0; next < len(f.before); next += len(firstCharacter(f.before[next:])) {
		offset = next
	}
	return offset
}

func (f *textField) wordStart() int {
	return strings.LastIndexByte(strings.TrimRight(f.before, " "), ' ') + 1
}

func pastWord(text string) string {
	return strings.TrimLeftFunc(strings.TrimLeft(text, " "), func(r rune) bool { return r != ' ' })
}

// firstCharacter includes the accents and joined emoji that are drawn with it.
func firstCharacter(text string) string {
	character, _ := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
	return character
}

// view fills width cells, and scrolls as little as it takes to show the cursor.
func (f *textField) view(width int) string {
	width = max(width, 2)
	rest := f.after + " "
	cursor := firstCharacter(rest)
	at, cursorWidth := ui.Width(f.before), ui.Width(cursor)
	f.scrolled = clamp(clamp(f.scrolled, at+cursorWidth-width, at), 0, at+ui.Width(rest)-width)
	left := ansi.TruncateLeft(f.before, f.scrolled, "")
	if ui.Width(left) > at-f.scrolled { // half of a wide character
		left = " " + left[len(firstCharacter(left)):]
	}
	room := width - ui.Width(left) - cursorWidth
	right := ansi.Truncate(rest[len(cursor):], room, "")
	return left + ansi.Style{}.Reverse(true).Styled(cursor) + right + blank(room-ui.Width(right))
}
