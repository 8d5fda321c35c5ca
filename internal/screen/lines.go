package screen

import (
	"hash/crc32"
	"slices"
)

// lineText is a row's plain text, valid until the scratch buffer is used again, and the union of
// its cells' bits. Spaces at the end of a wrapped row are inside its line, and stay.
func (s *Screen) lineText(r *row) (text []byte, seen cell) {
	cells := r.cells
	if !r.wrapped {
		cells = trimmed(cells, charMask)
	}
	s.scratch, seen = s.palette.appendText(s.scratch[:0], cells)
	for _, c := range r.cells[len(cells):] {
		seen |= c
	}
	return s.scratch, seen
}

// scrollOff logs and keeps a row that crosses the top of the main screen.
func (s *Screen) scrollOff(r *row) {
	log, keep := s.hooks.Line != nil && !r.logged, s.history.maxBytes > 0
	if !log && !keep {
		return
	}
	text, seen := s.lineText(r)
	if keep {
		s.history.add(s.styledText(r, text, seen))
	}
	if log {
		s.hooks.Line(text, r.wrapped)
	}
}

// styledText is a row with its colours, given what lineText returned for it.
func (s *Screen) styledText(r *row, text []byte, seen cell) []byte {
	if seen&inkMask == 0 {
		return text
	}
	h, cells := &s.history, trimmed(r.cells, ^cell(0))
	if seen&notASCII == 0 {
		for len(text) < len(cells) { // spaces with a pen, which the plain text leaves out
			text = append(text, ' ')
		}
		h.row = s.palette.appendStyledASCII(h.row[:0], cells, text)
	} else {
		h.row = s.palette.appendStyled(h.row[:0], cells, colorsOnly)
	}
	return h.row
}

// logCleared logs the lines that a clear of the main screen is about to remove. A program that
// clears before each frame would flood the log, so rows that were painted in place are left out,
// and so are lines that the clear before this one also removed.
func (s *Screen) logCleared() {
	rows := s.rows[:usedRows(s.rows)]
	if len(rows) > 0 {
		s.unsettled = max(s.unsettled, 1)
	}
	if s.hooks.Line == nil || len(rows) == 0 {
		return
	}
	before, gap, logged := len(s.cleared), 0, false
	for len(rows) > 0 {
		line := rows[:lineLength(rows)]
		rows = rows[len(line):]
		if line[0].painted {
			continue
		}
		sum := s.checksum(line)
		if sum == 0 {
			gap++
			continue
		}
		if !slices.Contains(s.cleared[:before], sum) {
			for ; logged && gap > 0; gap-- {
				s.hooks.Line(nil, false)
			}
			s.giveRows(line, s.hooks.Line)
			logged = true
		}
		s.cleared, gap = append(s.cleared, sum), 0
	}
	s.cleared = slices.Delete(s.cleared, 0, before)
}

// lineLength counts the rows of the line that rows starts with.
func lineLength(rows []row) int {
	n := 1
	for n < len(rows) && rows[n-1].wrapped {
		n++
	}
	return n
}

// checksum is 0 for an empty line.
func (s *Screen) checksum(line []row) uint64 {
	var sum, length uint32
	for y := range line {
		text, _ := s.lineText(&line[y])
		sum, length = crc32.Update(sum, crc32.IEEETable, text), length+uint32(len(text))
	}
	return uint64(length)<<32 | uint64(sum)
}

// giveRows passes on the rows that have not been logged. The last one ends its line.
func (s *Screen) giveRows(rows []row, each func(text []byte, wrapped bool)) {
	for y := range rows {
		if r := &rows[y]; !r.logged {
			text, _ := s.lineText(r)
			each(text, r.wrapped && y+1 < len(rows) && !rows[y+1].logged)
		}
	}
}

// Pending calls each for the rows of the main screen that Line has not had, up to the last with text.
func (s *Screen) Pending(each func(text []byte, wrapped bool)) {
	rows := s.mainGrid().rows
	s.giveRows(rows[:usedRows(rows)], each)
}

// Settle gives Line the finished lines above the cursor, once, if the guest prints line by line,
// and reports whether it does. It does not on the alternate screen, until a screenful has scrolled
// after a move up, or until a row has scrolled after a clear.
func (s *Screen) Settle() bool {
	if !s.printsLines() {
		return false
	}
	s.logRows(s.finishedRows())
	return true
}

// CanSettle reports whether Settle would give Line anything.
func (s *Screen) CanSettle() bool { return s.printsLines() && len(s.finishedRows()) > 0 }

func (s *Screen) printsLines() bool { return !s.modes.AltScreen && s.unsettled == 0 }

// finishedRows are those of the whole lines above the cursor that have yet to be logged.
func (s *Screen) finishedRows() []row {
	end := s.y
	for end > 0 && s.rows[end-1].wrapped {
		end--
	}
	start := end
	for start > 0 && !s.rows[start-1].logged {
		start--
	}
	return s.rows[start:end]
}

// Flush gives the pending rows to Line. They stay on the screen, and are not given again unless they change.
func (s *Screen) Flush() {
	rows := s.mainGrid().rows
	s.logRows(rows[:usedRows(rows)])
}

func (s *Screen) logRows(rows []row) {
	if s.hooks.Line != nil {
		s.giveRows(rows, s.hooks.Line)
	}
	for y := range rows {
		rows[y].logged = true
	}
}
