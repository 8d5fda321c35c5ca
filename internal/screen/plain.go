package screen

// Most rows of a flood of plain text scroll off within the Write that brings them. They go straight
// to the log and the history, and never become cells.

// LooksPlain guesses from its start whether p is ASCII with no sequences in it.
func LooksPlain(p []byte) bool {
	const sample = 256
	for p = p[:min(len(p), sample)]; len(p) > 0; p = p[1:] {
		if p = p[PrintableRun(p):]; len(p) == 0 {
			break
		} else if p[0] != '\r' && p[0] != '\n' {
			return false
		}
	}
	return true
}

// plainRow is a row of printable ASCII that the cursor leaves by a wrap, or by CR LF.
type plainRow struct {
	length  uint16
	wrapped bool
}

// cutPlainRow measures the row that p starts with, if it is whole and plain, given the cells that it has.
func cutPlainRow(p []byte, room int) (r plainRow, rest []byte, ok bool) {
	n := PrintableRun(p[:min(len(p), room+8)])
	if n > room {
		return plainRow{uint16(room), true}, p[room:], true
	}
	if n+2 <= len(p) && p[n] == '\r' && p[n+1] == '\n' {
		return plainRow{uint16(n), false}, p[n+2:], true
	}
	return r, p, false
}

// scrollsPlainly reports whether the next rows would enter the main screen at its bottom, unstyled, and leave at its top.
func (s *Screen) scrollsPlainly() bool {
	return s.top == 0 && s.y == s.bottom && s.y == len(s.rows)-1 && s.pen == pen{} &&
		!s.modes.AltScreen && !s.modes.insert && !s.modes.noWrap && !s.graphics[s.shift]
}

// skim takes the plain rows at the start of p that would not stay on the screen, and returns the rest.
func (s *Screen) skim(p []byte) []byte {
	const worthwhile = 32 // bytes for each row of the screen
	if len(p) < worthwhile*len(s.rows) || !s.scrollsPlainly() {
		return p
	}
	first, rest, ok := cutPlainRow(p, s.cols-s.x)
	if !ok {
		return p
	}
	if s.ground(p[:len(p)-len(rest)]); first.wrapped {
		s.wrap()
	}
	p = rest

	// The reading runs ahead by the rows that will stay.
	var ahead [MaxRows + 12]plainRow // a power of two
	staying := uint(s.y)
	for n := uint(0); ; n++ {
		if ahead[n%uint(len(ahead))], rest, ok = cutPlainRow(rest, s.cols); !ok {
			return p
		}
		if n == staying {
			s.scrollUp(s.y)
			s.y = 0
		}
		if n >= staying {
			p = s.passRow(p, ahead[(n-staying)%uint(len(ahead))])
		}
	}
}

// passRow is scrollOff for the row that p starts with. It returns what follows.
func (s *Screen) passRow(p []byte, r plainRow) []byte {
	text, rest := p[:r.length], p[r.length:]
	if !r.wrapped {
		for rest = rest[len("\r\n"):]; len(text) > 0 && text[len(text)-1] == ' '; {
			text = text[:len(text)-1]
		}
	}
	if s.history.maxBytes > 0 {
		s.history.add(text)
	}
	if s.hooks.Line != nil {
		s.hooks.Line(text, r.wrapped)
	}
	s.unsettled = max(0, s.unsettled-1)
	return rest
}
