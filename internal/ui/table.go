package ui

import "slices"

// Column describes one column of a Table.
type Column struct {
	Title string
	Right bool // aligned right, for numbers
	// Min lets a narrow terminal cut the column down to this width. Zero never cuts it.
	Min int
	// Drop lets a narrow terminal leave the column out, the highest number first.
	// A terminal also leaves such a column out when all its cells are empty. Zero always shows it.
	Drop int
}

// Table is aligned rows under a heading. In a pipe every column is there and no cell is cut.
type Table struct {
	columns []Column
	cells   []cell // the heading, then row by row
	notes   map[int][]Span
}

type cell struct {
	Span
	width int
}

const gutter = 2

// NewTable returns a table with no rows.
func NewTable(columns ...Column) *Table {
	t := &Table{columns: columns, notes: map[int][]Span{}}
	for _, column := range columns {
		t.cells = append(t.cells, cell{Faint.Of(column.Title), Width(column.Title)})
	}
	return t
}

// Grow makes room for this many more rows.
func (t *Table) Grow(rows int) { t.cells = slices.Grow(t.cells, rows*len(t.columns)) }

// Row adds a row. Spans past the last column are ignored, and an empty one shows as None.
func (t *Table) Row(spans ...Span) {
	for i := range t.columns {
		var span Span
		if i < len(spans) {
			span = spans[i]
		}
		c := t.cells[len(t.cells)-len(t.columns)] // most cells repeat the one above
		if c.Tone = span.Tone; c.Text != span.Text {
			c.Text = Clean(span.Text)
			c.width = Width(c.Text)
		}
		t.cells = append(t.cells, c)
	}
}

// Prepend adds a first column, with one span for each row.
func (t *Table) Prepend(column Column, spans []Span) *Table {
	wider := NewTable(append([]Column{column}, t.columns...)...)
	wider.notes = t.notes
	for i, span := range spans {
		span.Text = Clean(span.Text)
		wider.cells = append(append(wider.cells, cell{span, Width(span.Text)}), t.cells[(i+1)*len(t.columns):][:len(t.columns)]...)
	}
	return wider
}

// Note adds an indented line under the latest row.
func (t *Table) Note(span Span) {
	row := len(t.cells)/len(t.columns) - 1
	t.notes[row] = append(t.notes[row], span)
}

// Render draws the table at most limit cells wide, where it can. Zero is no limit.
func (t *Table) Render(theme *Theme, limit int) []byte {
	widths := t.fit(limit)
	out := make([]byte, 0, len(t.cells)*24)
	for row := range len(t.cells) / len(t.columns) {
		owed := 0 // spaces are written only before more text, so no line ends in them
		for i, c := range t.cells[row*len(t.columns):][:len(t.columns)] {
			switch {
			case widths[i] == 0:
				continue
			case c.Text == "" && i == len(t.columns)-1:
				continue
			case c.Text == "":
				c = cell{Faint.Of(None), 1}
			case c.width > widths[i]:
				c.Text = Truncate(c.Text, widths[i])
				c.width = Width(c.Text)
			}
			slack := widths[i] - c.width
			if t.columns[i].Right {
				owed, slack = owed+slack, 0
			}
			for range owed {
				out = append(out, ' ')
			}
			out, owed = append(out, theme.Paint(c.Tone, c.Text)...), slack+gutter
		}
		out = append(out, '\n')
		for _, note := range t.notes[row] {
			if note.Text = "  " + Clean(note.Text); limit > 0 {
				note.Text = Truncate(note.Text, limit)
			}
			out = append(append(out, theme.Paint(note.Tone, note.Text)...), '\n')
		}
	}
	return out
}

// fit returns each column's width, zero for one that is left out.
func (t *Table) fit(limit int) []int {
	widths, used := make([]int, len(t.columns)), make([]bool, len(t.columns))
	for n, c := range t.cells {
		i := n % len(t.columns)
		widths[i] = max(widths[i], c.width, 1)
		used[i] = used[i] || n >= len(t.columns) && c.width > 0
	}
	if limit <= 0 {
		return widths
	}
	least := slices.Clone(widths)
	for i, column := range t.columns {
		if column.Drop > 0 && !used[i] {
			widths[i], least[i] = 0, 0
		} else if column.Min > 0 {
			least[i] = min(widths[i], column.Min)
		}
	}
	for total(least) > limit {
		i := largest(len(least), func(i int) int { return t.columns[i].Drop * min(least[i], 1) })
		if i < 0 {
			break
		}
		widths[i], least[i] = 0, 0
	}
	for i := range widths {
		widths[i] = max(least[i], min(widths[i], limit))
	}
	for total(widths) > limit {
		i := largest(len(widths), func(i int) int { return widths[i] - least[i] })
		if i < 0 {
			break
		}
		widths[i]--
	}
	return widths
}

func total(widths []int) int {
	sum := -gutter
	for _, width := range widths {
		if width > 0 {
			sum += width + gutter
		}
	}
	return sum
}

// largest returns the index below n with the highest positive score, or -1.
func largest(n int, score func(int) int) int {
	best, highest := -1, 0
	for i := range n {
		if s := score(i); s > highest {
			best, highest = i, s
		}
	}
	return best
}
