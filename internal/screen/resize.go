package screen

import "slices"

// Resize changes the size. The main screen's lines are wrapped anew, and rows that no longer fit
// scroll off; the alternate screen is cropped, for its guest repaints it.
func (s *Screen) Resize(cols, rows int) {
	cols, rows = clampSize(cols, rows)
	if cols == s.cols && rows == len(s.rows) {
		return
	}
	mainCursor := &s.cursor
	if s.modes.AltScreen {
		mainCursor = &s.hidden.saved
		s.crop(cols)
		s.setRows(s.rows, rows)
	}
	main := s.mainGrid()
	content := main.rows[:max(usedRows(main.rows), mainCursor.y+1)]
	if cols != s.cols {
		content = rewrap(content, cols, mainCursor)
	}
	for ; len(content) > rows; content = content[1:] {
		s.scrollOff(&content[0])
		mainCursor.y--
	}
	main.setRows(content, rows)
	for _, c := range []*cursor{&s.cursor, &s.saved, &s.hidden.saved} {
		c.x, c.y = min(c.x, cols), clamp(c.y, 0, rows-1)
	}
	s.cols, s.top, s.bottom = cols, 0, rows-1
	s.tabs = s.tabs[:min(len(s.tabs), cols)]
}

func (g *grid) setRows(content []row, height int) {
	g.rows = make([]row, height)
	g.ring = g.rows
	for y := range copy(g.rows, content) {
		g.rows[y].shownAt = 0
	}
}

func (g *grid) crop(cols int) {
	for y := range g.rows {
		if r := &g.rows[y]; len(r.cells) > cols {
			r.cut(cols)
			r.cells = slices.Clone(r.cells[:cols])
		}
	}
}

// rewrap breaks the lines in rows at a new width, and keeps c on its character.
func rewrap(rows []row, cols int, c *cursor) []row {
	var result []row
	cursorRow := c.y
	for y := 0; y < len(rows); {
		line := rows[y : y+lineLength(rows[y:])]
		var cells []cell
		offset, logged := -1, true
		for _, r := range line {
			if y == cursorRow {
				offset = len(cells) + c.x
			}
			cells, logged = append(cells, r.cells...), logged && r.logged
			y++
		}
		cells = cells[:max(len(trimmed(cells, charMask)), min(len(cells), max(cols, offset)))]
		for more := true; more; {
			n := min(len(cells), cols)
			if more = n < len(cells); more && cells[n]&tailBit != 0 {
				n--
			}
			if offset >= 0 && (offset < n || !more) {
				c.x, c.y = min(offset, cols), len(result)
				offset = -1
			}
			result = append(result, row{
				cells: cells[:n:n], wrapped: more, painted: line[0].painted, logged: logged, ranOver: more, earlier: line[0].earlier,
			})
			cells, offset = cells[n:], offset-n
		}
	}
	return result
}
