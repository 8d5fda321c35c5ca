package tui

import (
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"harness/internal/ui"
)

// textField is one line of typing.
type textField struct{ textinput.Model }

func newTextField(value string) *textField {
	f := &textField{textinput.New()}
	f.Prompt = ""
	f.SetStyles(textinput.Styles{})  // the terminal's own colours, and a cursor that needs no timer
	f.KeyMap.Paste.SetEnabled(false) // over SSH it would read the daemon's clipboard
	f.Focus()
	f.SetValue(value)
	return f
}

func (f *textField) input(msg tea.Msg) {
	if paste, ok := msg.(tea.PasteMsg); ok {
		msg = tea.PasteMsg{Content: ui.Clean(strings.TrimRight(paste.Content, "\r\n"))}
	}
	f.Model, _ = f.Update(msg) // its only commands blink and paste
}

// view fills width cells, the cursor's among them.
func (f *textField) view(width int) string {
	if width = max(1, width-1); f.Width() != width {
		f.SetWidth(width)
		f.SetCursor(f.Position()) // scrolls to it
	}
	return f.View()
}
