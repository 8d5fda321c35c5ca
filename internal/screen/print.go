package screen

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// maxClusterBytes holds the longest emoji sequence. Further marks are dropped.
const maxClusterBytes = 48

// printableBytes counts the printable ASCII that eight bytes start with.
func printableBytes(p []byte) int { return bits.TrailingZeros64(unprintable(p)) / 8 }

// unprintable has its lowest bit in the first of eight bytes that is not printable ASCII.
func unprintable(p []byte) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	word := binary.LittleEndian.Uint64(p)
	return (word | (word - 0x20*ones) | (word + ones)) & highs
}

// PrintableRun counts the printable ASCII that p starts with.
func PrintableRun(p []byte) int {
	rest := p
	for len(rest) >= 32 && unprintable(rest)|unprintable(rest[8:])|unprintable(rest[16:])|unprintable(rest[24:]) == 0 {
		rest = rest[32:]
	}
	n := len(p) - len(rest)
	for ; len(p)-n >= 8; n += 8 {
		if part := printableBytes(p[n:]); part < 8 {
			return n + part
		}
	}
	for n < len(p) && p[n]-0x20 < 0x5f {
		n++
	}
	return n
}

func (s *Screen) loadInk() {
	s.tidy()
	s.ink = s.palette.ink(s.pen)
}

// extendRow adds ASCII to the end of a row, the commonest case, and returns how much. It writes
// eight cells whatever the length of a word, so that no branch depends on that.
func (s *Screen) extendRow(p []byte) (n int) {
	r := &s.rows[s.y]
	if s.x != len(r.cells) || s.ink == noInk || s.graphics[s.shift&1] {
		return 0
	}
	for room := r.cells[s.x:min(cap(r.cells), s.cols)]; len(room) >= 8 && len(p) >= 8; room, p = room[8:], p[8:] {
		ink, part := s.ink, printableBytes(p)
		room[0], room[1], room[2], room[3] = ink|cell(p[0]), ink|cell(p[1]), ink|cell(p[2]), ink|cell(p[3])
		room[4], room[5], room[6], room[7] = ink|cell(p[4]), ink|cell(p[5]), ink|cell(p[6]), ink|cell(p[7])
		if n += part; part < 8 {
			break
		}
	}
	s.x += n
	r.cells, r.marks = r.cells[:s.x], marks{}
	return n
}

func (s *Screen) printASCII(text []byte) {
	if s.graphics[s.shift] || s.modes.insert {
		for _, b := range text {
			s.put(s.translate(b))
		}
		return
	}
	for len(text) > 0 {
		if s.x == s.cols {
			s.makeRoom(1)
		}
		if s.ink == noInk {
			s.loadInk()
		}
		n := min(len(text), s.cols-s.x)
		widen(s.rows[s.y].open(s.x, s.x+n, s.cols), text[:n], s.ink)
		s.x += n
		text = text[n:]
	}
}

func widen(cells []cell, text []byte, ink cell) {
	for len(text) >= 8 && len(cells) >= 8 {
		cells[0], cells[1], cells[2], cells[3] = ink|cell(text[0]), ink|cell(text[1]), ink|cell(text[2]), ink|cell(text[3])
		cells[4], cells[5], cells[6], cells[7] = ink|cell(text[4]), ink|cell(text[5]), ink|cell(text[6]), ink|cell(text[7])
		cells, text = cells[8:], text[8:]
	}
	cells = cells[:len(text)]
	for i, b := range text {
		cells[i] = ink | cell(b)
	}
}

// lineDrawing is the DEC special graphics set, from '`' on.
var lineDrawing = [...]rune{
	'◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼', '⎺',
	'⎻', '─', '⎼', '⎽', '├', '┤', '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
}

func (s *Screen) translate(b byte) cell {
	if s.graphics[s.shift] && b >= '`' {
		return cell(lineDrawing[b-'`'])
	}
	return cell(b)
}

// printUnicode prints from the start of p, which is not ASCII, and returns how much it took:
// nothing if p ends within the first character.
func (s *Screen) printUnicode(p []byte) int {
	if n := s.printSimple(p); n > 0 {
		return n
	}
	if !utf8.FullRune(p) {
		return 0
	}
	r, n := utf8.DecodeRune(p)
	s.printRune(r)
	return n
}

// printSimple prints what fits on the row of a run of characters that join nothing.
func (s *Screen) printSimple(p []byte) int {
	if s.modes.insert || s.graphics[s.shift] {
		return 0
	}
	if s.ink == noInk {
		s.loadInk()
	}
	var buffer [128]cell
	run, ink := buffer[:min(len(buffer), s.cols-s.x)], s.ink
	i, n := 0, 0
	for n < len(run) && i < len(p) {
		b := p[i]
		if b-0x20 < 0x5f {
			run[n] = ink | cell(b)
			i, n = i+1, n+1
			continue
		}
		var r rune
		size := 3
		if b&0xf0 == 0xe0 && i+2 < len(p) && p[i+1]&0xc0 == 0x80 && p[i+2]&0xc0 == 0x80 {
			if r = rune(b&0x0f)<<12 | rune(p[i+1]&0x3f)<<6 | rune(p[i+2]&0x3f); r < 0x800 {
				break
			}
		} else if b-0xc2 < 0x1e && i+1 < len(p) && p[i+1]&0xc0 == 0x80 {
			r, size = rune(b&0x1f)<<6|rune(p[i+1]&0x3f), 2
		} else {
			break
		}
		page := classPages[uint16(r)/pageRunes].Load()
		if page == nil {
			break
		}
		if kind := page[uint8(r)]; kind == narrow {
			run[n] = ink | cell(r)
			n++
		} else if kind == wide && n+1 < len(run) {
			run[n], run[n+1] = ink|wideBit|cell(r), ink|tailBit
			n += 2
		} else {
			break
		}
		i += size
	}
	if n > 0 {
		copy(s.rows[s.y].open(s.x, s.x+n, s.cols), run)
		s.x += n
	}
	return i
}

func (s *Screen) printRune(r rune) {
	kind := classOf(r)
	if kind&joining != 0 && s.join(r, kind == joining) {
		return
	}
	switch {
	case kind&wide != 0:
		s.put(wideBit | cell(r))
	case kind&narrow != 0:
		s.put(cell(r))
	}
}

// makeRoom is for a character that does not fit before the right edge.
func (s *Screen) makeRoom(width int) {
	if s.modes.noWrap {
		s.x = s.cols - width
	} else {
		s.wrap()
	}
}

// prepare readies the cursor and the ink for one character. It may collect the palette.
func (s *Screen) prepare(width int) {
	if s.x+width > s.cols {
		s.makeRoom(width)
	}
	if s.modes.insert {
		s.shiftRight(width)
	}
	if s.ink == noInk {
		s.loadInk()
	}
}

func (c cell) width() int {
	if c&wideBit != 0 {
		return 2
	}
	return 1
}

func (s *Screen) put(char cell) {
	s.prepare(char.width())
	s.place(s.ink | char)
}

func (s *Screen) place(c cell) {
	cells := s.rows[s.y].open(s.x, s.x+c.width(), s.cols)
	cells[len(cells)-1] = c&inkMask | tailBit
	cells[0] = c
	s.x += len(cells)
}

// previous finds the character that ends at the cursor.
func (s *Screen) previous() (x int, c cell, ok bool) {
	cells := s.rows[s.y].cells
	if x = s.x - 1; x < 0 || x >= len(cells) {
		return 0, 0, false
	}
	if cells[x]&tailBit != 0 {
		x--
	}
	return x, cells[x], x+cells[x].width() == s.x
}

// join adds r to the character before the cursor if the two are one grapheme, or if r is a mark.
// The screen is the only state, so a grapheme may arrive in any number of writes.
func (s *Screen) join(r rune, mark bool) bool {
	s.tidy()
	x, base, ok := s.previous()
	if !ok || !mark && base&(clusterBit|wideBit) == 0 {
		return false
	}
	s.scratch = utf8.AppendRune(s.palette.appendChar(s.scratch[:0], base), r)
	text := s.scratch
	first := displaywidth.BytesGraphemes(text)
	first.Next()
	if len(text) > maxClusterBytes || !mark && len(first.Value()) < len(text) {
		return false
	}
	grown := base&wideBit == 0 && base&charMask != blank && first.Width() == 2
	if grown && s.x == s.cols {
		// An emoji selector in the last column moves its character to the next row.
		s.rows[s.y].erase(x, s.cols, s.cols, blank)
		s.scratch = nil // wrapping may log a row
		s.makeRoom(2)
		s.place(s.palette.ink(s.pen) | wideBit | s.palette.cluster(text))
		return true
	}
	joined := base&(inkMask|wideBit) | s.palette.cluster(text)
	if grown {
		joined |= wideBit
	}
	s.x = x
	s.place(joined)
	return true
}

// repeat is REP.
func (s *Screen) repeat(n int) {
	if _, c, ok := s.previous(); ok && c&clusterBit == 0 {
		for range min(n, s.cols) {
			s.put(c & charMask)
		}
	}
}
