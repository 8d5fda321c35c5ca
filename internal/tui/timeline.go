package tui

import (
	"maps"
	"slices"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/ui"
	"harness/ledger"
)

// mark is what one cell of a lane shows. Where runs share a cell, the greater wins.
type mark uint8

const (
	noRun mark = iota
	skipped
	ran
	running
	succeeded
	failed
	chosen
)

func (k mark) span() ui.Span {
	return [...]ui.Span{
		noRun: ui.Faint.Of("·"), skipped: ui.Warn.Of("○"), ran: ui.Faint.Of("━"), running: ui.Busy.Of("━"),
		succeeded: ui.Good.Of("■"), failed: ui.Bad.Of("✖"), chosen: ui.Accent.Of("◆"),
	}[k]
}

// timeline has a lane for each harness, with the last 24 hours from left to right.
type timeline struct {
	lanes     map[string][]mark // nil when it has to be laid out again
	names     []string
	nameWidth int
	width     int
	cells     int
	end       time.Time
	top       int
}

func (t *timeline) cellOf(at time.Time) int {
	return clamp(int(float64(t.cells)*(1-t.end.Sub(at).Hours()/runsSpan.Hours())), 0, t.cells-1)
}

func (t *timeline) layOut(runs []api.Run, width int, now time.Time) {
	t.lanes, t.width, t.end, t.nameWidth = map[string][]mark{}, width, now, 0
	for i := range runs {
		t.nameWidth = max(t.nameWidth, ui.Width(runs[i].Harness))
	}
	t.nameWidth = min(max(t.nameWidth, len("HARNESS")), width/4)
	t.cells = max(1, width-t.nameWidth-3)
	for i := range runs {
		run := &runs[i]
		if t.lanes[run.Harness] == nil {
			t.lanes[run.Harness] = make([]mark, t.cells)
		}
		first := t.cellOf(run.StartedAt)
		last, during, ending := max(first, t.cellOf(run.EndedAt)), ran, ran
		switch {
		case run.Open():
			last, during, ending = t.cells-1, running, running
		case !run.Ran():
			during, ending = skipped, skipped
		case run.Outcome == ledger.Success:
			during, ending = succeeded, succeeded
		case run.Outcome.Failure():
			ending = failed
		}
		lane := t.lanes[run.Harness]
		for x := first; x < last; x++ {
			lane[x] = max(lane[x], during)
		}
		lane[last] = max(lane[last], ending)
	}
	t.names = slices.Sorted(maps.Keys(t.lanes))
}

// draw gives the hours, then as many lanes as fit, the selected run's among them.
func (t *timeline) draw(m *model, runs []api.Run, selected *api.Run, width, height int) []string {
	if t.lanes == nil || t.width != width || m.now.Sub(t.end) > time.Minute {
		t.layOut(runs, width, m.now)
	}
	rows := []string{m.line(width, ui.Faint.Of(blank(t.nameWidth+2)+t.hours()))}
	height = max(1, height-1)
	t.top = reveal(t.top, slices.Index(t.names, selected.Harness), height, len(t.names))
	for _, name := range t.names[t.top:min(t.top+height, len(t.names))] {
		lane, tone := t.lanes[name], ui.Plain
		if name == selected.Harness {
			lane, tone = slices.Clone(lane), ui.Accent
			lane[t.cellOf(selected.StartedAt)] = chosen
		}
		row := spans{tone.Of(" " + cell(name, t.nameWidth) + " ")}
		for len(lane) > 0 {
			same := 1
			for same < len(lane) && lane[same] == lane[0] {
				same++
			}
			span := lane[0].span()
			row, lane = append(row, span.Tone.Of(strings.Repeat(span.Text, same))), lane[same:]
		}
		rows = append(rows, m.line(width, row...))
	}
	return rows
}

// hours labels whole hours, as many as have room.
func (t *timeline) hours() string {
	const label = len("|15:04  ")
	step := 12
	for _, hours := range []int{6, 4, 3, 2, 1} {
		if hours*t.cells/24 >= label {
			step = hours
		}
	}
	axis, start := "", t.end.Add(-runsSpan)
	for at := time.Date(start.Year(), start.Month(), start.Day(), start.Hour()+1, 0, 0, 0, start.Location()); at.Before(t.end); at = at.Add(time.Hour) {
		if x := t.cellOf(at); at.Hour()%step == 0 && x >= ui.Width(axis) && x+label <= t.cells-len("now") {
			axis += blank(x-ui.Width(axis)) + "╷" + at.Format("15:04")
		}
	}
	return axis + padLeft("now", t.cells-ui.Width(axis))
}
