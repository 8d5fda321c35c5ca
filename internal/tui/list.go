package tui

import (
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"harness/internal/ui"
)

const (
	rowHeight     = 2
	narrowestList = 24
	besideName    = 46 // what a row holds besides the name, given room
	wideList      = 44 // from here on a row has columns, and its usage
	stateWidth    = 11
	whenWidth     = 13
	actionWidth   = 22
	rowSparkline  = 8
)

func (m *model) listWidth() int {
	if !m.split() {
		return m.width
	}
	return clamp(m.nameWidth+besideName, narrowestList, m.width/3)
}

func (m *model) listCapacity() int { return max(1, m.bodyHeight/rowHeight) }

// visible is the rows on the screen.
func (m *model) visible() []*row {
	if m.page() != nil || m.height == 0 {
		return nil
	}
	return m.shown[min(m.top, len(m.shown)):min(m.top+m.listCapacity(), len(m.shown))]
}

func (m *model) scrollToCursor() { m.top = reveal(m.top, m.cursor, m.listCapacity(), len(m.shown)) }

// reveal moves a window over a list as little as it takes to hold the cursor, and no blank rows.
func reveal(top, cursor, height, total int) int {
	return clamp(clamp(top, cursor-height+1, cursor), 0, total-height)
}

func (m *model) click(mouse tea.Mouse) {
	y := mouse.Y - len(m.above)
	if mouse.Button == tea.MouseLeft && m.question == nil && m.picker == nil && mouse.X < m.listWidth() && y >= 0 && y/rowHeight < len(m.visible()) {
		m.cursor = m.top + y/rowHeight
	}
}

func (m *model) list(width, height int) []string {
	var rows []string
	for _, r := range m.visible() {
		rows = append(rows, m.firstLine(r, width), m.secondLine(r, width))
	}
	for len(rows) < height {
		rows = append(rows, blank(width))
	}
	return rows
}

func (m *model) firstLine(r *row, width int) string {
	selected, name, state := r == m.selected(), ui.Strong, r.state()
	if need := r.need(); need.Text != "" {
		name, state = need.Tone, need.Tone.Of("▲ "+state.Text)
	} else if selected {
		name = ui.Accent
	}
	left := spans{marker(selected), r.glyph(), name.Of(" " + r.Name)}
	if width < wideList {
		return m.ends(width, left, spans{state, ui.Plain.Of(" ")})
	}
	return m.ends(width, left, spans{
		r.restarts(), state.Tone.Of(" " + padLeft(state.Text, stateWidth)), ui.Faint.Of(" " + padLeft(r.when(m.now), whenWidth) + " "),
	})
}

func (r *row) restarts() ui.Span {
	switch {
	case r.RestartCount == 0:
		return ui.Span{}
	case r.Flapping:
		return ui.Warn.Of("↻" + strconv.Itoa(r.RestartCount))
	}
	return ui.Faint.Of("↻" + strconv.Itoa(r.RestartCount))
}

func (m *model) secondLine(r *row, width int) string {
	var text, right spans
	switch need := r.need(); {
	case need.Text != "":
		text = spans{need}
	case r.Action != "":
		text = spans{ui.Plain.Of(ui.Truncate(ui.Clean(r.Action), actionWidth))}.then(" · ", ui.Faint.Of(r.facts(m)))
	case width < wideList:
		text = text.then(" ", r.restarts()).then(" ", ui.Faint.Of(ui.Join(r.when(m.now), r.facts(m))))
	default:
		text = spans{ui.Faint.Of(r.facts(m))}
	}
	if width >= wideList {
		if memory := r.meter.memoryText(); memory != "" {
			right = spans{sparkline(r.meter.cpu, rowSparkline, idleCPU), ui.Faint.Of(padLeft(r.meter.cpuText(), 5) + padLeft(memory, 9))}
		}
		if cost, _ := r.cost(); cost > 0 {
			right = right.then(" ", ui.Plain.Of(ui.Dollars(cost)))
		}
	}
	return m.ends(width-1, append(spans{marker(r == m.selected()), ui.Plain.Of("  ")}, text...), right) + " "
}

// facts is what a harness runs, and when.
func (r *row) facts(m *model) string {
	var exit, stale string
	if r.PID == 0 && !r.LastExitAt.IsZero() {
		if exit = "exit " + strconv.Itoa(r.LastExitCode); r.LastExitCode < 0 {
			exit = "killed"
		}
	}
	if r.ConfigChanged {
		stale = "restart to apply"
	}
	prompt, _, _ := strings.Cut(r.Prompt, "\n")
	return ui.Join(stale, r.Adapter, r.Model, ui.Schedule(&r.Harness, m.now), exit, prompt)
}
