package screen

import "slices"

// cell is a character in the low half and the id of its pen in the high half. It holds no
// pointer, so the garbage collector never reads a screen.
type cell uint64

const (
	blank cell = ' '

	codeMask   cell = 1<<29 - 1 // a rune, or the id of a cluster
	clusterBit cell = 1 << 29
	wideBit    cell = 1 << 30
	tailBit    cell = 1 << 31 // the right half of a wide character
	charMask   cell = 1<<32 - 1
	notASCII        = charMask &^ 0x7f
	inkMask         = ^charMask
	penShift        = 32
	noInk      cell = 1
)

// marks say what has been done with a row since it last changed.
type marks struct {
	shownAt uint16 // where Changed last saw it, from 1
	logged  bool   // given to Line
	ranOver bool   // its text ran over the right edge
	earlier bool   // left by a guest before this one
}

// row holds cells up to the last one written; the rest are blank.
type row struct {
	cells []cell
	marks
	wrapped bool // the line continues in the next row
	painted bool // reached by address and not ended by a newline: part of a picture, not a line
}

// grid is the main or the alternate screen.
type grid struct {
	rows      []row // a window that slides along ring, so that scrolling moves one row
	ring      []row
	saved     cursor
	keyboards []int // the kitty keyboard flags under the current ones
	keyboard  int
}

func newGrid(height int) grid {
	rows := make([]row, height)
	return grid{rows: rows, ring: rows}
}

// rotate makes the top row the bottom one.
func (g *grid) rotate() {
	height := len(g.rows)
	if cap(g.rows) == height {
		if len(g.ring) == height {
			g.ring = make([]row, 2*height)
		}
		copy(g.ring, g.rows)
		g.rows = g.ring[:height]
	}
	g.rows = g.rows[:height+1]
	g.rows[height] = g.rows[0]
	g.rows = g.rows[1:]
}

func (r *row) reset() {
	r.cells = r.cells[:0]
	r.marks, r.wrapped, r.painted = marks{}, false, false
}

// reserve makes room for n cells, in steps, so that short rows stay small.
func (r *row) reserve(n, cols int) {
	if n > cap(r.cells) {
		r.cells = append(make([]cell, 0, min(cols, n+n/2+16)), r.cells...)
	}
}

// pad extends the row with blanks to n cells, for which it has room.
func (r *row) pad(n int) {
	if used := len(r.cells); used < n {
		r.cells = r.cells[:n]
		fill(r.cells[used:], blank)
	}
}

// cut blanks a wide character that straddles the left edge of column x.
func (r *row) cut(x int) {
	if x < len(r.cells) && r.cells[x]&tailBit != 0 {
		space := r.cells[x]&inkMask | blank
		r.cells[x-1], r.cells[x] = space, space
	}
}

// open returns the cells from one column up to another, for the caller to overwrite.
func (r *row) open(from, to, cols int) []cell {
	r.marks = marks{}
	if from < len(r.cells) {
		r.cut(from)
		r.cut(to)
	}
	if to > len(r.cells) {
		r.reserve(to, cols)
		r.pad(from)
		r.cells = r.cells[:to]
	}
	return r.cells[from:to]
}

// erase sets the cells from one column up to another to space, which carries a background.
func (r *row) erase(from, to, cols int, space cell) {
	if from >= to {
		return
	}
	if to == cols {
		r.wrapped = false
	}
	if space != blank || to < len(r.cells) {
		fill(r.open(from, to, cols), space)
	} else if from < len(r.cells) {
		r.cut(from)
		r.cells, r.marks = r.cells[:from], marks{}
	}
}

func fill(cells []cell, c cell) {
	for i := range cells {
		cells[i] = c
	}
}

// trimmed leaves out the trailing cells that equal blank under mask.
func trimmed(cells []cell, mask cell) []cell {
	n := len(cells)
	for n > 0 && cells[n-1]&mask == blank {
		n--
	}
	return cells[:n]
}

// usedRows counts the rows up to the last that holds text.
func usedRows(rows []row) int {
	for y, r := range slices.Backward(rows) {
		if len(trimmed(r.cells, charMask)) > 0 {
			return y + 1
		}
	}
	return 0
}
