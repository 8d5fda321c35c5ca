package screen

import "slices"

const tabWidth = 8

// moveTo addresses the cursor, within the margins in origin mode.
func (s *Screen) moveTo(x, y int) {
	s.x = clamp(x, 0, s.cols-1)
	if s.origin {
		s.goToRow(clamp(y+s.top, s.top, s.bottom))
	} else {
		s.goToRow(clamp(y, 0, len(s.rows)-1))
	}
	if s.y > 0 {
		s.rows[s.y].painted = true
	}
}

// moveBy stops at a margin that the cursor starts inside of.
func (s *Screen) moveBy(dx, dy int) {
	s.x = clamp(min(s.x, s.cols-1)+dx, 0, s.cols-1)
	low, high := 0, len(s.rows)-1
	if s.y >= s.top {
		low = s.top
	}
	if s.y <= s.bottom {
		high = s.bottom
	}
	s.goToRow(clamp(s.y+dy, low, high))
}

// goToRow notes a move up over text on the main screen: that guest rewrites what it has printed.
func (s *Screen) goToRow(y int) {
	if y < s.y && !s.modes.AltScreen && (s.unsettled > 0 || usedRows(s.rows) > 0) {
		s.unsettled = len(s.rows)
	}
	s.y = y
}

func (s *Screen) saveCursor() {
	s.saved = s.cursor
	s.saved.pen.link = 0
}

func (s *Screen) restoreCursor() {
	link := s.pen.link
	s.goToRow(s.saved.y)
	s.cursor = s.saved
	s.pen.link, s.ink = link, noInk
}

func (s *Screen) setMargins(top, bottom int) {
	if bottom = min(bottom, len(s.rows)-1); top < bottom {
		s.top, s.bottom = top, bottom
		s.moveTo(0, 0)
	}
}

func (s *Screen) lineFeed() {
	r := &s.rows[s.y]
	r.wrapped = r.wrapped && r.ranOver
	r.painted = false
	s.index()
}

func (s *Screen) wrap() {
	r := &s.rows[s.y]
	r.wrapped, r.ranOver, r.painted = true, true, false
	s.x = 0
	s.index()
}

func (s *Screen) index() {
	switch {
	case s.y == s.bottom:
		s.scrollUp(1)
	case s.y < len(s.rows)-1:
		s.y++
	}
}

func (s *Screen) reverseIndex() {
	switch {
	case s.y == s.top:
		s.insertRows(s.top, 1)
	case s.y > 0:
		s.goToRow(s.y - 1)
	}
}

// scrollUp scrolls the region. Only rows that cross the top of the main screen are kept.
func (s *Screen) scrollUp(n int) {
	if s.top == 0 && !s.modes.AltScreen {
		for y := range min(n, s.bottom+1) {
			s.scrollOff(&s.rows[y])
		}
		s.unsettled = max(0, s.unsettled-n)
	}
	s.deleteRows(s.top, n)
}

func (s *Screen) deleteRows(y, n int) {
	region := s.rows[y : s.bottom+1]
	n = min(n, len(region))
	switch {
	case n == 1 && len(region) == len(s.rows):
		s.rotate()
	case n == 1:
		first := region[0]
		copy(region, region[1:])
		region[len(region)-1] = first
	default:
		rotateLeft(region, n)
	}
	s.eraseRows(s.bottom+1-n, s.bottom+1)
}

func (s *Screen) insertRows(y, n int) {
	region := s.rows[y : s.bottom+1]
	n = min(n, len(region))
	rotateLeft(region, len(region)-n)
	s.eraseRows(y, y+n)
}

func rotateLeft(rows []row, n int) {
	slices.Reverse(rows[:n])
	slices.Reverse(rows[n:])
	slices.Reverse(rows)
}

// space is what erasing leaves: a blank in the pen's background.
func (s *Screen) space() cell {
	if s.pen.bg == 0 {
		return blank
	}
	s.tidy()
	return s.palette.ink(pen{bg: s.pen.bg}) | blank
}

func (s *Screen) eraseRows(from, to int) {
	space := s.space()
	for y := from; y < to; y++ {
		r := &s.rows[y]
		r.reset()
		if space != blank {
			r.erase(0, s.cols, s.cols, space)
		}
	}
}

func (s *Screen) eraseCells(from, to int) {
	s.rows[s.y].erase(from, min(to, s.cols), s.cols, s.space())
}

func (s *Screen) eraseScreen() {
	if !s.modes.AltScreen {
		s.logCleared()
	}
	s.eraseRows(0, len(s.rows))
}

func (s *Screen) eraseInDisplay(part int) {
	switch {
	case part == 2, part == 0 && s.x == 0 && s.y == 0:
		s.eraseScreen()
	case part == 0:
		s.eraseCells(s.x, s.cols)
		s.eraseRows(s.y+1, len(s.rows))
	case part == 1:
		s.eraseRows(0, s.y)
		s.eraseCells(0, s.x+1)
	case part == 3:
		s.history.clear()
	}
}

func (s *Screen) eraseInLine(part int) {
	switch part {
	case 0:
		s.eraseCells(s.x, s.cols)
	case 1:
		s.eraseCells(0, s.x+1)
	case 2:
		s.eraseCells(0, s.cols)
	}
}

// shiftRight opens a gap of n cells at the cursor, which the caller fills.
func (s *Screen) shiftRight(n int) {
	r := &s.rows[s.y]
	if n = min(n, s.cols-s.x); s.x >= len(r.cells) {
		return
	}
	r.cut(s.x)
	r.cut(s.cols - n)
	end := min(len(r.cells)+n, s.cols)
	r.reserve(end, s.cols)
	r.cells, r.marks = r.cells[:end], marks{}
	copy(r.cells[s.x+n:], r.cells[s.x:])
	fill(r.cells[s.x:s.x+n], blank)
}

func (s *Screen) insertCells(n int) {
	s.x = min(s.x, s.cols-1)
	s.shiftRight(n)
	s.eraseCells(s.x, s.x+n)
}

func (s *Screen) deleteCells(n int) {
	s.x = min(s.x, s.cols-1)
	n = min(n, s.cols-s.x)
	if r := &s.rows[s.y]; s.x < len(r.cells) {
		r.cut(s.x)
		r.cut(s.x + n)
		r.cells, r.marks = slices.Delete(r.cells, s.x, min(s.x+n, len(r.cells))), marks{}
	}
	s.eraseCells(s.cols-n, s.cols)
}

func (s *Screen) isTabStop(x int) bool {
	if x < len(s.tabs) {
		return s.tabs[x]
	}
	return x%tabWidth == 0
}

// tabStops returns the stops for editing. Until then they cost no memory.
func (s *Screen) tabStops() []bool {
	for x := len(s.tabs); x < s.cols; x++ {
		s.tabs = append(s.tabs, x%tabWidth == 0)
	}
	return s.tabs
}

func (s *Screen) tabForward(n int) {
	for n > 0 && s.x < s.cols-1 {
		if s.x++; s.isTabStop(s.x) {
			n--
		}
	}
}

func (s *Screen) tabBack(n int) {
	for n > 0 && s.x > 0 {
		if s.x--; s.isTabStop(s.x) {
			n--
		}
	}
}
