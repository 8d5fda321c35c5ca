package tui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/ui"
)

// spans is a stretch of one row.
type spans []ui.Span

func (s spans) width() (total int) {
	for _, span := range s {
		total += ui.Width(span.Text)
	}
	return total
}

// then adds a group after a gap, unless the group's last span is empty.
func (s spans) then(gap string, group ...ui.Span) spans {
	if group[len(group)-1].Text == "" {
		return s
	}
	if len(s) > 0 {
		s = append(s, ui.Faint.Of(gap))
	}
	return append(s, group...)
}

// line cleans and paints spans into exactly width cells.
func (m *model) line(width int, parts ...ui.Span) string {
	var out strings.Builder
	for _, span := range parts {
		if width <= 0 {
			break
		}
		text := ui.Clean(span.Text)
		used := ui.Width(text)
		if used > width {
			text = ui.Truncate(text, width)
			text, used = text+blank(width-ui.Width(text)), width
		}
		out.WriteString(m.theme.Paint(span.Tone, text))
		width -= used
	}
	return out.String() + blank(width)
}

// ends is line with something at the right end too. The left one is cut first.
func (m *model) ends(width int, left, right spans) string {
	taken := min(right.width(), width)
	if taken == 0 {
		return m.line(width, left...)
	}
	return m.line(width-taken-1, left...) + blank(min(1, width-taken)) + m.line(taken, right...)
}

func blank(width int) string { return strings.Repeat(" ", max(0, width)) }

// cell is text cut or padded to a width; padLeft aligns it to the right instead.
func cell(text string, width int) string {
	text = ui.Truncate(ui.Clean(text), width)
	return text + blank(width-ui.Width(text))
}

func padLeft(text string, width int) string { return blank(width-ui.Width(text)) + text }

// paragraph wraps a span inside a margin of one cell, into at most so many rows.
func (m *model) paragraph(span ui.Span, width, most int) []string {
	rows := strings.Split(ansi.Wrap(ui.CleanLines(span.Text), max(1, width-2), ""), "\n")
	if most = max(most, 1); len(rows) > most {
		rows = append(rows[:most-1], strings.Join(rows[most-1:], " "))
	}
	for i, text := range rows {
		rows[i] = m.line(width, span.Tone.Of(" "+text))
	}
	return rows
}

// centred puts a few lines in the middle of an area.
func (m *model) centred(width, height int, lines ...ui.Span) []string {
	var rows []string
	for _, span := range lines {
		for text := range strings.SplitSeq(ansi.Wrap(ui.CleanLines(span.Text), max(1, width-2), ""), "\n") {
			rows = append(rows, m.line(width, ui.Plain.Of(blank((width-ui.Width(text))/2)), span.Tone.Of(text)))
		}
	}
	return append(make([]string, max(0, (height-len(rows))/2)), rows...)
}

// exactly cuts or pads rows to a height.
func exactly(rows []string, height int) []string {
	height = max(height, 0)
	return append(rows[:min(len(rows), height):min(len(rows), height)], make([]string, max(0, height-len(rows)))...)
}

// overlay lays a box, whose rows are all boxWidth wide, over the top middle of rows.
func overlay(rows, box []string, width, boxWidth int) {
	x, y := (width-boxWidth)/2, clamp((len(rows)-len(box))/2, 0, 1)
	for i, over := range box[:min(len(box), len(rows)-y)] {
		left, right := ansi.Truncate(rows[y+i], x, ""), ansi.TruncateLeft(rows[y+i], x+boxWidth, "")
		if ansi.StringWidth(right) > max(0, ansi.StringWidth(rows[y+i])-x-boxWidth) { // the box covers half of a wide character
			right = ansi.TruncateLeft(rows[y+i], x+boxWidth+1, " ")
		}
		rows[y+i] = left + ansi.ResetStyle + blank(x-ansi.StringWidth(left)) + over + right
	}
}

// marker is the edge that shows the selection, with or without colour.
func marker(selected bool) ui.Span {
	if selected {
		return ui.Accent.Of("▌")
	}
	return ui.Plain.Of(" ")
}
