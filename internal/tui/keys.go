package tui

import (
	tea "charm.land/bubbletea/v2"

	"harness/internal/ui"
)

// keyOf names a key, and is empty for a paste.
func keyOf(msg tea.Msg) string {
	if key, ok := msg.(tea.KeyPressMsg); ok {
		return key.String()
	}
	return ""
}

// input gives a key or a paste to whatever is on top.
func (m *model) input(msg tea.Msg) tea.Cmd {
	m.notice = ui.Span{}
	switch key := keyOf(msg); {
	case m.attached: // typed ahead for the guest
		return nil
	case key == "ctrl+c":
		return tea.Quit
	case key == "ctrl+z" && m.remote == nil:
		return tea.Suspend
	case m.question != nil:
		return m.answer(key)
	case m.picker != nil:
		return m.picker.input(m, msg)
	case m.search != nil:
		m.typeFilter(msg)
		return nil
	case m.page() != nil:
		return m.page().input(m, msg)
	default:
		return m.fleetKey(key)
	}
}

// move applies a movement key to a position among total, and reports whether it was one.
func move(key string, at *int, total, page int) bool {
	switch key {
	case "up", "k":
		*at--
	case "down", "j":
		*at++
	case "pgup":
		*at -= page
	case "pgdown":
		*at += page
	case "home", "g":
		*at = 0
	case "end", "G":
		*at = total
	default:
		return false
	}
	*at = clamp(*at, 0, total-1)
	return true
}

func (m *model) fleetKey(key string) tea.Cmd {
	if move(key, &m.cursor, len(m.shown), m.listCapacity()) {
		return nil
	}
	if key == "s" && m.canStartDaemon() {
		return m.startDaemon()
	}
	for _, verb := range verbs() {
		if verb.key != key || key == "" {
			continue
		}
		if verb.onFleet == nil && m.selected() == nil {
			return nil
		}
		return verb.run(m, m.selected())
	}
	switch key {
	case "q":
		return tea.Quit
	case "esc":
		m.skewDismissed, m.filter = m.skewDismissed || m.skewed(), ""
		m.narrow()
	case "/":
		m.search = newTextField(m.filter)
	case ":", "ctrl+k":
		m.openPalette()
	case "!", "tab":
		r := m.nextInNeed()
		if r == nil {
			return m.say(ui.Good.Of("nothing needs you"))
		}
		m.selectName(r.Name)
	case "a":
		if m.profile == "" {
			return m.say(ui.Plain.Of("no profile is active, so this is all of them; p picks one"))
		}
		m.showAll = !m.showAll
		m.narrow()
	}
	return nil
}

func (m *model) typeFilter(msg tea.Msg) {
	switch key := keyOf(msg); key {
	case "enter":
		m.search = nil
	case "esc":
		m.search, m.filter = nil, ""
	case "up", "down", "pgup", "pgdown":
		move(key, &m.cursor, len(m.shown), m.listCapacity())
	default:
		m.search.input(msg)
		m.filter = m.search.value()
	}
	m.narrow()
}
