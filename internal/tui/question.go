package tui

import (
	tea "charm.land/bubbletea/v2"
)

// question is something to confirm.
type question struct {
	text    string
	yes, no func() tea.Cmd // no may be nil
	refusal string         // the hint for no, if it does something
}

func (m *model) confirm(text string, yes func() tea.Cmd) tea.Cmd {
	m.question = &question{text: text, yes: yes}
	return nil
}

func (m *model) answer(key string) tea.Cmd {
	asked := m.question
	if key == "" {
		return nil
	}
	m.question = nil
	switch {
	case key == "y", key == "Y", key == "enter":
		return asked.yes()
	case key == "n" && asked.no != nil:
		return asked.no()
	}
	return nil
}
