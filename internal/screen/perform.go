package screen

// execute performs a control character.
func (s *Screen) execute(b byte) {
	switch b {
	case '\n', '\v', '\f':
		s.lineFeed()
		if s.modes.newline {
			s.x = 0
		}
	case '\r':
		s.x = 0
	case '\b':
		s.moveBy(-1, 0)
	case '\t':
		s.tabForward(1)
	case 0x0e:
		s.shift = 1
	case 0x0f:
		s.shift = 0
	case bel:
		if s.hooks.Bell != nil {
			s.hooks.Bell()
		}
	}
}

// escape performs what follows ESC.
func (s *Screen) escape(sequence []byte) {
	if len(sequence) == 2 && (sequence[0] == '(' || sequence[0] == ')') {
		s.graphics[sequence[0]-'('] = sequence[1] == '0'
		return
	}
	switch string(sequence) {
	case "7":
		s.saveCursor()
	case "8":
		s.restoreCursor()
	case "D":
		s.lineFeed()
	case "E":
		s.lineFeed()
		s.x = 0
	case "H":
		s.tabStops()[min(s.x, s.cols-1)] = true
	case "M":
		s.reverseIndex()
	case "c":
		s.hardReset()
	case "=", ">":
		s.modes.Keypad = sequence[0] == '='
	}
}

// perform performs a CSI sequence.
func (s *Screen) perform(c *control) {
	if c.private|c.intermediate != 0 {
		s.performExtended(c)
		return
	}
	switch n := c.arg(0, 1); c.final {
	case 'H', 'f':
		s.moveTo(c.arg(1, 1)-1, n-1)
	case 'A':
		s.moveBy(0, -n)
	case 'B', 'e':
		s.moveBy(0, n)
	case 'C', 'a':
		s.moveBy(n, 0)
	case 'D':
		s.moveBy(-n, 0)
	case 'E':
		s.moveBy(-s.cols, n)
	case 'F':
		s.moveBy(-s.cols, -n)
	case 'G', '`':
		s.x = min(n, s.cols) - 1
	case 'd':
		s.moveTo(s.x, n-1)
	case 'I':
		s.tabForward(n)
	case 'Z':
		s.tabBack(n)
	case 'g':
		s.clearTabs(c.args[0])
	case 'J':
		s.eraseInDisplay(c.args[0])
	case 'K':
		s.eraseInLine(c.args[0])
	case 'X':
		s.eraseCells(s.x, s.x+n)
	case '@':
		s.insertCells(n)
	case 'P':
		s.deleteCells(n)
	case 'b':
		s.repeat(n)
	case 'L', 'M':
		s.editRows(c.final == 'L', n)
	case 'S':
		s.scrollUp(n)
	case 'T':
		s.insertRows(s.top, n)
	case 'r':
		s.setMargins(n-1, c.arg(1, len(s.rows))-1)
	case 's':
		s.saveCursor()
	case 'u':
		s.restoreCursor()
	case 'h', 'l':
		s.setANSIModes(c.args, c.final == 'h')
	case 't':
		s.windowOperation(c.args[0])
	default:
		s.answer(c)
	}
}

func (s *Screen) performExtended(c *control) {
	switch c.name() {
	case name{'?', 0, 'h'}, name{'?', 0, 'l'}:
		for _, mode := range c.args {
			s.setMode(mode, c.final == 'h')
		}
	case name{'?', 0, 'J'}:
		s.eraseInDisplay(c.args[0])
	case name{'?', 0, 'K'}:
		s.eraseInLine(c.args[0])
	case name{0, ' ', 'q'}:
		if c.args[0] <= 6 {
			s.modes.CursorShape = c.args[0]
		}
	case name{0, '!', 'p'}:
		s.resetDrawing()
	case name{'>', 0, 'm'}:
		if c.args[0] == 4 || c.args[0] == 0 {
			s.modes.ModifyOtherKeys = min(c.arg(1, 0), 2)
		}
	case name{'>', 0, 'n'}:
		if c.args[0] == 4 {
			s.modes.ModifyOtherKeys = 0
		}
	case name{'>', 0, 'u'}:
		s.pushKeyboard(c.args[0])
	case name{'<', 0, 'u'}:
		s.popKeyboard(c.arg(0, 1))
	case name{'=', 0, 'u'}:
		s.setKeyboard(c.args[0], c.arg(1, 1))
	case name{'=', '#', 'y'}:
		s.rows[s.y].setFlags(c.args[0])
	case name{'=', '#', 'z'}:
		s.unsettled = min(c.args[0], MaxRows)
	case name{'=', '#', 'H'}:
		s.x, s.y, s.origin = min(c.args[0], s.cols), min(c.arg(1, 0), len(s.rows)-1), c.arg(2, 0) == 1
	default:
		s.answer(c)
	}
}

// name is what tells one CSI sequence from another.
type name struct{ private, intermediate, final byte }

func (c *control) name() name { return name{c.private, c.intermediate, c.final} }

func (s *Screen) editRows(insert bool, n int) {
	if s.y < s.top || s.y > s.bottom {
		return
	}
	if insert {
		s.insertRows(s.y, n)
	} else {
		s.deleteRows(s.y, n)
	}
	s.x = 0
}

func (s *Screen) clearTabs(which int) {
	switch which {
	case 0:
		s.tabStops()[min(s.x, s.cols-1)] = false
	case 3:
		clear(s.tabStops())
	}
}

// resetDrawing is DECSTR.
func (s *Screen) resetDrawing() {
	s.cursor, s.saved, s.ink = cursor{x: s.x, y: s.y}, cursor{}, 0
	s.top, s.bottom = 0, len(s.rows)-1
	m := &s.modes
	m.CursorHidden, m.CursorKeys, m.Keypad, m.insert, m.noWrap = false, false, false, false, false
}
