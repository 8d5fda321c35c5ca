package screen

import "fmt"

// A snapshot restores what no standard sequence can with CSI = flags # y, for the cursor's row,
// and CSI = unsettled # z. A guest that sends them can do no more than by overwriting its own rows.
// Checkpoints hold snapshots across upgrades, so these meanings stay.
const (
	flagWrapped = 1 << iota
	flagRanOver
	flagLogged
	flagPainted
	flagEarlier
)

func (r *row) setFlags(flags int) {
	r.wrapped, r.ranOver = flags&flagWrapped != 0, flags&flagRanOver != 0
	r.logged, r.painted, r.earlier = flags&flagLogged != 0, flags&flagPainted != 0, flags&flagEarlier != 0
}

func (r *row) flags() int {
	flags := 0
	for bit, set := range [...]bool{r.wrapped, r.ranOver, r.logged, r.painted, r.earlier} {
		if set {
			flags |= 1 << bit
		}
	}
	return flags
}

// Snapshot returns bytes that turn a fresh Screen of the same size into this one, history aside:
// both screens, cursors, modes, and a half-parsed sequence. Replaying them gives no reply and no
// line; it does repeat the Status reports that stand.
func (s *Screen) Snapshot() []byte {
	dst := s.appendTabs(nil)
	dst = s.appendGrid(dst, s.mainGrid())
	if s.modes.AltScreen {
		dst = s.appendGrid(appendMode(dst, 1047, true), &s.grid)
	}
	dst = fmt.Appendf(dst, "\x1b[%d;%dr", s.top+1, s.bottom+1)
	dst = s.modes.AppendChange(s.appendCursor(dst, s.cursor), Modes{})
	dst = fmt.Appendf(dst, "\x1b[=%d#z", s.unsettled)
	if s.modes.insert {
		dst = append(dst, "\x1b[4h"...)
	}
	if s.modes.newline {
		dst = append(dst, "\x1b[20h"...)
	}
	for _, title := range s.titles {
		dst = fmt.Appendf(dst, "\x1b]2;%s\a\x1b[22t", title)
	}
	dst = fmt.Appendf(dst, "\x1b]2;%s\a", s.title)
	for _, report := range s.reports {
		dst = report.appendReport(dst)
	}
	if s.parser.state != inGround {
		dst = append(dst, s.parser.held...)
	}
	return dst
}

func (s *Screen) appendTabs(dst []byte) []byte {
	if s.tabs == nil {
		return dst
	}
	dst = append(dst, "\x1b[3g"...)
	for x := range s.cols {
		if s.isTabStop(x) {
			dst = append(appendColumn(dst, x), esc, 'H')
		}
	}
	return dst
}

func (s *Screen) appendGrid(dst []byte, g *grid) []byte {
	for y, r := range g.rows {
		if len(r.cells) > 0 || r.flags() != 0 {
			dst = s.appendExact(appendPlace(dst, 0, y, false), r.cells)
			dst = fmt.Appendf(dst, "\x1b[=%d#y", r.flags())
		}
	}
	dst = append(s.appendCursor(dst, g.saved), esc, '7')
	dst = s.appendCursor(dst, cursor{})
	verb := '='
	for _, flags := range append(g.keyboards[:len(g.keyboards):len(g.keyboards)], g.keyboard) {
		dst = fmt.Appendf(dst, "\x1b[%c%du", verb, flags)
		verb = '>'
	}
	return dst
}

// appendExact writes neighbours that could join from right to left, so that they stay apart.
func (s *Screen) appendExact(dst []byte, cells []cell) []byte {
	for end := len(cells); end > 0; {
		start := end - 1
		for start > 0 && !cells[start].disputed() {
			start--
		}
		dst = s.palette.appendStyled(appendColumn(dst, start), cells[start:end], withLinks)
		end = start
	}
	return dst
}

// appendPlace appends CSI = x ; y ; origin # H, which puts the cursor where no standard sequence
// can: on a pending wrap, or outside the margins in origin mode.
func appendPlace(dst []byte, x, y int, origin bool) []byte {
	mode := 0
	if origin {
		mode = 1
	}
	return fmt.Appendf(dst, "\x1b[=%d;%d;%d#H", x, y, mode)
}

func (s *Screen) appendCursor(dst []byte, c cursor) []byte {
	dst = c.pen.appendSGR(appendPlace(dst, c.x, c.y, c.origin))
	dst = s.palette.appendLink(dst, 0, c.pen.link)
	for set, graphics := range c.graphics {
		if dst = append(dst, esc, '('+byte(set), 'B'); graphics {
			dst[len(dst)-1] = '0'
		}
	}
	return append(dst, 0x0f-c.shift)
}
