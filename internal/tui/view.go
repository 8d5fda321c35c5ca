package tui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/ui"
)

const (
	fewestRows     = 6  // for the panes
	roomyRows      = 14 // for a rule under the header
	narrowestSplit = 60 // for a preview beside the list
)

func (m *model) View() tea.View {
	view := tea.NewView(strings.Join(m.frame(), "\n"))
	view.AltScreen, view.MouseMode = true, tea.MouseModeCellMotion
	return view
}

func (m *model) frame() []string {
	if m.width == 0 {
		return nil
	}
	body := exactly(m.body(m.bodyHeight), m.bodyHeight)
	if m.picker != nil {
		m.picker.draw(m, body)
	}
	return exactly(slices.Concat(m.above, body, m.below, []string{m.hintLine()}), m.height)
}

// layOut draws what surrounds the body, which gets the rows that are left.
func (m *model) layOut() {
	m.above, m.below = m.heading(), m.statusRows()
	m.bodyHeight = max(0, m.height-len(m.above)-len(m.below)-1)
}

func (m *model) body(height int) []string {
	switch {
	case m.page() != nil:
		return m.page().body(m, m.width, height)
	case !m.listed && m.canStartDaemon():
		return m.centred(m.width, height, ui.Strong.Of("No daemon is running."), ui.Faint.Of("Press s to start one, q to quit."))
	case !m.listed && m.lost != nil:
		return m.centred(m.width, height, ui.Strong.Of("Cannot reach the daemon."), ui.Faint.Of(explain(m.lost)))
	case !m.listed:
		return nil
	case m.height < fewestRows:
		return m.centred(m.width, height, ui.Plain.Of(ui.Count(len(m.shown), "harness")))
	case len(m.rows) == 0 && m.client.IsReadOnly():
		return m.centred(m.width, height, ui.Strong.Of("No harnesses yet."))
	case len(m.rows) == 0:
		return m.centred(m.width, height, ui.Strong.Of("No harnesses yet."), ui.Faint.Of("Press n to make one."))
	case len(m.shown) == 0 && m.filter != "":
		return m.centred(m.width, height, ui.Strong.Of("No harness matches."), ui.Faint.Of("Press Esc to clear the filter."))
	case len(m.shown) == 0:
		return m.centred(m.width, height, ui.Strong.Of("This profile is empty."), ui.Faint.Of("Press a for all harnesses."))
	}
	rows := m.list(m.listWidth(), height)
	if m.split() {
		divider := m.theme.Paint(ui.Faint, "│") + " "
		for i, right := range m.previewPane(m.width-m.listWidth()-2, height) {
			rows[i] += divider + right
		}
	}
	return rows
}

// split reports whether the list and the preview are on show, side by side.
func (m *model) split() bool {
	return m.width >= narrowestSplit && m.height >= fewestRows && m.page() == nil && len(m.shown) > 0
}

func (m *model) canStartDaemon() bool {
	return m.StartDaemon != nil && problem.Is(m.lost, api.CodeDaemonDown)
}

func (m *model) rule(junction string) string {
	if !m.split() {
		return m.theme.Paint(ui.Faint, strings.Repeat("─", m.width))
	}
	return m.theme.Paint(ui.Faint, strings.Repeat("─", m.listWidth())+junction+strings.Repeat("─", m.width-m.listWidth()-1))
}

// heading is the header and the banners.
func (m *model) heading() []string {
	rows, most := []string{m.header()}, 1+m.height/20
	if m.listed && m.lost != nil {
		text := "◌ reconnecting to the daemon…"
		if m.canStartDaemon() {
			text += " s starts one"
		}
		rows = append(rows, m.paragraph(ui.Warn.Of(text), m.width, 1)...)
	}
	if m.daemon.ConfigError != "" {
		rows = append(rows, m.paragraph(ui.Bad.Of("✖ config not applied: "+m.daemon.ConfigError), m.width, most)...)
	}
	if m.skewed() {
		text := "this is harness " + api.Version() + " and the daemon is " + m.daemon.Version + "; to match them: harness daemon restart · Esc dismisses"
		rows = append(rows, m.paragraph(ui.Warn.Of(text), m.width, most)...)
	}
	if m.height >= roomyRows {
		rows = append(rows, m.rule("┬"))
	}
	return rows
}

func (m *model) skewed() bool {
	return m.listed && m.daemon.Version != api.Version() && !m.skewDismissed
}

func (m *model) header() string {
	scope := "all"
	if m.page() != nil {
		scope = m.page().title()
	} else if profile := m.scope(); profile != nil {
		scope = profile.Name
	}
	left := spans{ui.Accent.Of(" harness")}.then("  ", ui.Strong.Of(scope))
	if m.client.IsReadOnly() {
		left = left.then(" · ", ui.Warn.Of("read-only"))
	}
	left = left.then(" · ", ui.Faint.Of(m.Where))

	var running, inNeed int
	var cost float64
	for _, r := range m.rows {
		spent, _ := r.cost()
		cost += spent
		if r.PID != 0 {
			running++
		}
		if r.need().Text != "" {
			inNeed++
		}
	}
	var right spans
	if inNeed > 0 {
		text := "▲ " + strconv.Itoa(inNeed)
		if m.width >= narrowestSplit && inNeed == 1 {
			text += " needs you"
		} else if m.width >= narrowestSplit {
			text += " need you"
		}
		right = spans{ui.Warn.Of(text)}
	}
	extras := spans{ui.Plain.Of(strconv.Itoa(running) + " of " + strconv.Itoa(len(m.rows)) + " running")}
	if cost > 0 {
		extras = append(extras, ui.Plain.Of(ui.Dollars(cost)+" today"))
	}
	for _, extra := range extras {
		if more := right.then(" · ", extra); len(m.rows) > 0 && left.width()+more.width()+3 <= m.width {
			right = more
		}
	}
	return m.ends(m.width, left, append(right, ui.Plain.Of(" ")))
}

// statusRows is a question, the filter, a notice or else a rule.
func (m *model) statusRows() (rows []string) {
	most := 1 + m.height/8
	switch {
	case m.question != nil:
		rows = m.paragraph(ui.Warn.Of(m.question.text), m.width, most)
	case m.search != nil:
		rows = []string{m.theme.Paint(ui.Accent, " / ") + m.search.view(m.width-4)}
	case m.notice.Text != "":
		rows = m.paragraph(m.notice, m.width, most)
	case m.filter != "" && m.page() == nil:
		rows = []string{m.line(m.width, ui.Accent.Of(" / "), ui.Plain.Of(m.filter), ui.Faint.Of("  Esc clears"))}
	case m.height >= fewestRows:
		rows = []string{m.rule("┴")}
	}
	return rows
}

// hint is a key and what it does.
type hint struct{ key, does string }

// hintLine drops hints from the end until the rest fit, but keeps the last one: the way out, or to the help.
func (m *model) hintLine() string {
	hints := m.hints()
	render := func(h hint) spans { return spans{ui.Accent.Of(" " + h.key), ui.Faint.Of(" " + h.does + " ")} }
	var left, right spans
	if m.page() == nil && len(m.shown) > len(m.visible()) && m.width >= narrowestSplit {
		right = spans{ui.Faint.Of(strconv.Itoa(m.cursor+1) + "/" + strconv.Itoa(len(m.shown)) + " ")}
	}
	last := render(hints[len(hints)-1])
	for _, h := range hints[:len(hints)-1] {
		if left.width()+render(h).width()+last.width()+right.width() >= m.width {
			break
		}
		left = append(left, render(h)...)
	}
	return m.ends(m.width, append(left, last...), right)
}

func (m *model) hints() []hint {
	switch {
	case m.question != nil:
		return []hint{{"y", "yes"}, {"n", cmp.Or(m.question.refusal, "no")}}
	case m.picker != nil:
		return []hint{{"↵", "choose"}, {"↑↓", "move"}, {"esc", "close"}}
	case m.search != nil:
		return []hint{{"↵", "keep"}, {"↑↓", "move"}, {"esc", "clear"}}
	case m.page() != nil:
		return m.page().hints()
	case m.canStartDaemon():
		return []hint{{"s", "start the daemon"}, {"q", "quit"}}
	case len(m.rows) == 0 && m.listed && !m.client.IsReadOnly():
		return []hint{{"n", "new"}, {"R", "runs"}, {"q", "quit"}, {"?", "help"}}
	case len(m.shown) == 0:
		return []hint{{":", "palette"}, {"q", "quit"}, {"?", "help"}}
	}
	hints := []hint{{"↵", "attach"}}
	if m.nextInNeed() != nil {
		hints = append(hints, hint{"!", "next ▲"})
	}
	if !m.client.IsReadOnly() {
		hints = append(hints, hint{"s", "start"}, hint{"x", "stop"}, hint{"r", "restart"})
	}
	hints = append(hints, hint{":", "palette"}, hint{"/", "filter"}, hint{"R", "runs"}, hint{"C", "activity"})
	if !m.client.IsReadOnly() {
		hints = append(hints, hint{"n", "new"}, hint{"e", "edit"})
	}
	return append(hints, hint{"l", "log"}, hint{"T", "sources"}, hint{"p", "profiles"}, hint{"q", "quit"}, hint{"?", "help"})
}
