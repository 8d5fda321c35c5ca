package attach

import (
	"bytes"
	"fmt"

	"harness/internal/screen"
)

// The alternate screen, with no autowrap, so that no row can spill into the next; and a saved title.
const (
	enterScreen = "\x1b[?1049h\x1b[22;2t\x1b[?7l"
	leaveScreen = "\x1b[0m\x1b[?7h\x1b[23;2t\x1b[?1049l"
	clearScreen = "\x1b[0m\x1b[H\x1b[2J"
	beginFrame  = "\x1b[?2026h"
	endFrame    = "\x1b[?2026l"
	endLink     = "\x1b]8;;\x1b\\"
	showCursor  = "\x1b[?25h"
	hideCursor  = "\x1b[?25l"
)

// picture is what the user's terminal should show.
type picture struct {
	content    *screen.Screen
	awaited    bool // the content is a blank that stands in for it
	cols, rows int  // for the content; the bar is under them
	bar        string
	modes      screen.Modes
	title      string
	bell       bool
}

// painter knows what the user's terminal shows, and writes only the difference.
type painter struct {
	shown     picture
	first     int // the content's row at the top
	rows      [][]byte
	x, y      int
	inherited bool   // the terminal shows what another painter left, which is better than a blank
	pending   []byte // to go before the next frame
	out       []byte
	body      []byte
}

// inherit takes over from a painter that may have stopped anywhere, given what resets its modes.
func inherit(undo []byte) painter {
	return painter{inherited: true, pending: append(undo, endLink+endFrame+showCursor...)}
}

func (p *painter) open() { p.pending = append(p.pending, enterScreen...) }

// reopen starts afresh on a terminal that something else has used.
func (p *painter) reopen() {
	*p = painter{pending: p.close()}
	p.open()
}

// forget makes the next frame whole.
func (p *painter) forget() { p.rows, p.inherited = nil, false }

// close returns what gives the terminal back.
func (p *painter) close() []byte {
	return append(screen.Modes{}.AppendChange(p.pending, p.shown.modes), leaveScreen...)
}

// paint returns what turns the terminal into next. It is valid until the next call.
func (p *painter) paint(next picture) []byte {
	p.body = p.body[:0]
	painted := 0
	if p.inherited = p.inherited && next.awaited; p.inherited {
		next.modes.CursorHidden = true
	} else {
		painted = p.paintRows(next)
	}
	if next.bar != p.shown.bar {
		p.body = append(screen.AppendMove(p.body, 0, next.rows), next.bar...)
		painted++
	}
	x, y := next.content.Cursor()
	if y -= p.first; x >= next.cols || y < 0 || y >= next.rows {
		x, y, next.modes.CursorHidden = 0, 0, true
	}
	if painted > 0 || x != p.x || y != p.y {
		p.body, p.x, p.y = screen.AppendMove(p.body, x, y), x, y
	}

	out := append(p.out[:0], p.pending...)
	if painted > 1 { // neither half a frame nor a wandering cursor may show
		out = append(append(append(out, beginFrame+hideCursor...), p.body...), endFrame...)
		p.shown.modes.CursorHidden = true
	} else {
		out = append(out, p.body...)
	}
	if next.modes != p.shown.modes {
		out = next.modes.AppendChange(out, p.shown.modes)
	}
	if next.title != p.shown.title {
		out = fmt.Appendf(out, "\x1b]2;%s\a", next.title)
	}
	if next.bell {
		out = append(out, '\a')
	}
	p.shown, p.out, p.pending = next, out, nil
	return out
}

// paintRows appends the rows that differ to the body, and counts them.
func (p *painter) paintRows(next picture) (painted int) {
	if len(p.rows) != next.rows {
		p.body = append(p.body, clearScreen...)
		p.rows, p.shown.content, p.shown.bar = make([][]byte, next.rows), nil, ""
	}
	first := firstRow(next.content, next.rows)
	all := next.content != p.shown.content || first != p.first
	p.first = first
	_, height := next.content.Size()
	for y, old := range p.rows {
		start := len(p.body)
		switch inside := first+y < height; {
		case inside && (next.content.Changed(first+y) || all):
			p.body = next.content.AppendPaint(screen.AppendMove(p.body, 0, y), first+y, next.cols)
		case all:
			p.body = append(screen.AppendMove(p.body, 0, y), "\x1b[K"...)
		default:
			continue
		}
		if row := p.body[start:]; bytes.Equal(row, old) {
			p.body = p.body[:start]
		} else {
			p.rows[y] = append(old[:0], row...)
			painted++
		}
	}
	return painted
}
