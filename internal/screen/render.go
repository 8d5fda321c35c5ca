package screen

import (
	"slices"
	"strconv"
	"strings"
)

const (
	resetSGR = "\x1b[0m"
	endLink  = "\x1b]8;;" + st
)

// detail says what a rendered row holds besides text and SGR.
type detail uint8

const (
	colorsOnly detail = iota
	withLinks
	// anchored also restates the column after each character whose width terminals disagree on.
	anchored
)

// appendText appends the characters of cells, and returns the union of the cells' bits.
func (t *palette) appendText(dst []byte, cells []cell) ([]byte, cell) {
	var seen cell
	for len(cells) > 0 {
		text, used, bits := encodeSimple(slices.Grow(dst, 3*len(cells)), cells)
		dst, cells, seen = text, cells[used:], seen|bits
		if len(cells) > 0 {
			seen |= cells[0]
			dst, cells = t.appendChar(dst, cells[0]), cells[1:]
		}
	}
	return dst, seen
}

// encodeSimple appends cells up to the first that takes more than three bytes. dst has room for them.
func encodeSimple(dst []byte, cells []cell) (text []byte, used int, seen cell) {
	out, rest := dst[len(dst):cap(dst)], cells
	for len(rest) >= 8 && len(out) >= 8 {
		all := rest[0] | rest[1] | rest[2] | rest[3] | rest[4] | rest[5] | rest[6] | rest[7]
		if all&notASCII != 0 {
			break
		}
		out[0], out[1], out[2], out[3] = byte(rest[0]), byte(rest[1]), byte(rest[2]), byte(rest[3])
		out[4], out[5], out[6], out[7] = byte(rest[4]), byte(rest[5]), byte(rest[6]), byte(rest[7])
		out, rest, seen = out[8:], rest[8:], seen|all
	}
	n := 0
	for used = len(cells) - len(rest); used < len(cells); used++ {
		c := cells[used]
		switch r := c & (charMask &^ wideBit); {
		case r < 0x80:
			out[n] = byte(r)
			n++
		case r < 0x800:
			out[n], out[n+1] = 0xc0|byte(r>>6), 0x80|byte(r)&0x3f
			n += 2
		case r < 0x10000:
			three := out[n : n+3]
			three[0], three[1], three[2] = 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f
			n += 3
		case r != tailBit:
			return dst[:cap(dst)-len(out)+n], used, seen
		}
		seen |= c
	}
	return dst[:cap(dst)-len(out)+n], used, seen
}

// appendStyled appends cells with their pens. It starts from the default pen and returns to it.
func (t *palette) appendStyled(dst []byte, cells []cell, level detail) []byte {
	var ink cell
	for x, c := range cells {
		if c&inkMask != ink {
			if level != colorsOnly {
				dst = t.appendLink(dst, t.penOf(ink).link, t.penOf(c).link)
			}
			ink = c & inkMask
			dst = append(dst, t.sequence(ink)...)
		}
		if c&notASCII == 0 {
			dst = append(dst, byte(c))
			continue
		}
		if level != anchored || !c.disputed() {
			dst = t.appendChar(dst, c)
			continue
		}
		if c&wideBit != 0 { // a terminal that draws it narrow would leave the old right half
			dst = appendColumn(append(dst, "  "...), x)
		}
		dst = appendColumn(t.appendChar(dst, c), x+c.width())
	}
	if ink == 0 {
		return dst
	}
	if level != colorsOnly {
		dst = t.appendLink(dst, t.penOf(ink).link, 0)
	}
	return append(dst, resetSGR...)
}

// appendStyledASCII is appendStyled for cells that are one byte each of text. It finds the runs
// first and then copies in fixed sizes, so that no branch depends on the length of a word.
func (t *palette) appendStyledASCII(dst []byte, cells []cell, text []byte) []byte {
	var ink cell
	var starts runStarts
	for len(cells) > 0 {
		part := cells[:min(len(cells), len(starts)/2)]
		runs := int(starts.find(part, ink))
		dst = append(dst, text[:starts[0]]...)
		for i, start := range starts[:runs] {
			ink = part[start] & inkMask
			dst = appendShort(appendShort(dst, t.sequence(ink)), text[start:starts[i+1]])
		}
		cells, text = cells[len(part):], text[len(part):]
	}
	if ink != 0 {
		dst = append(dst, resetSGR...)
	}
	return dst
}

// runStarts are the columns at which the pen changes, and then the row's length.
type runStarts [256]uint8

// find takes fewer than 256 cells, which follow one of last's pen.
//
//go:noinline // inlined, its counters are kept in memory
func (starts *runStarts) find(cells []cell, last cell) (runs uint8) {
	for x, c := range cells {
		starts[runs] = uint8(x)
		runs += uint8(((c^last)>>penShift + 1<<32 - 1) >> 32) // 1 if the pens differ
		last = c
	}
	starts[runs] = uint8(len(cells))
	return runs
}

// appendShort is append, without a call if both slices have sixteen bytes to spare.
func appendShort(dst, p []byte) []byte {
	n := len(dst)
	if len(p) > 16 || cap(p) < 16 || cap(dst)-n < 16 {
		return append(dst, p...)
	}
	*(*[16]byte)(dst[n : n+16]) = [16]byte(p[:16])
	return dst[:n+len(p)]
}

func (c cell) disputed() bool {
	return c&clusterBit != 0 || c&tailBit == 0 && classOf(rune(c&codeMask))&joining != 0
}

func appendColumn(dst []byte, x int) []byte {
	return append(strconv.AppendInt(append(dst, esc, '['), int64(x+1), 10), 'G')
}

func (t *palette) appendLink(dst []byte, old, link uint16) []byte {
	switch link {
	case old:
		return dst
	case 0:
		return append(dst, endLink...)
	}
	return append(append(append(dst, "\x1b]8;"...), t.links.text(int(link))...), st...)
}

// Text is the screen on show as plain rows, without trailing spaces or trailing blank rows.
func (s *Screen) Text() string {
	var text strings.Builder
	for y, r := range s.rows[:usedRows(s.rows)] {
		if y > 0 {
			text.WriteByte('\n')
		}
		s.scratch, _ = s.palette.appendText(s.scratch[:0], trimmed(r.cells, charMask))
		text.Write(s.scratch)
	}
	return text.String()
}

// ANSI repaints the screen on show in a terminal of the same size. It sets no mode.
func (s *Screen) ANSI() []byte {
	dst := []byte(resetSGR + "\x1b[H\x1b[2J")
	for y := range s.rows {
		if y > 0 {
			dst = append(dst, "\r\n"...)
		}
		dst = s.AppendRow(dst, y, s.cols)
	}
	x, y := s.Cursor()
	return AppendMove(dst, x, y)
}

// AppendMove appends the sequence that puts the cursor at a column and row, counted from zero.
func AppendMove(dst []byte, x, y int) []byte {
	return append(appendArgs(strconv.AppendInt(append(dst, esc, '['), int64(y+1), 10), x+1), 'H')
}

// cropped is what shows of row y in width columns, without trailing blanks.
func (s *Screen) cropped(y, width int) []cell {
	cells := s.rows[y].cells
	if width = max(width, 0); width < len(cells) {
		if cells[width]&tailBit != 0 {
			width--
		}
		cells = cells[:width]
	}
	return trimmed(cells, ^cell(0))
}

// AppendRow appends row y, cropped to width, as text and SGR only. It ends in the default pen.
func (s *Screen) AppendRow(dst []byte, y, width int) []byte {
	return s.palette.appendStyled(dst, s.cropped(y, width), colorsOnly)
}

// AppendPaint appends what overwrites a row of a real terminal with row y. That terminal is width
// columns wide, has autowrap off, and is in the default pen at the start of the row.
func (s *Screen) AppendPaint(dst []byte, y, width int) []byte {
	cells := s.cropped(y, width)
	dst = s.palette.appendStyled(dst, cells, anchored)
	if len(cells) < width {
		dst = append(dst, "\x1b[K"...)
	}
	return dst
}

// Changed reports whether row y may differ from when this was last asked of it.
func (s *Screen) Changed(y int) bool {
	r := &s.rows[y]
	changed := int(r.shownAt) != y+1
	r.shownAt = uint16(y + 1)
	return changed
}
