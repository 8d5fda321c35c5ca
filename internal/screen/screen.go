// Package screen is a terminal emulator. Bytes go in; the screen, the lines that left it and the
// replies to the guest's queries come out. It does no I/O and is not safe for concurrent use.
package screen

// The sizes that a Screen can have. Others are clamped.
const (
	MinCols = 2 // room for one wide character
	MaxCols = 1000
	MaxRows = 500
)

// Hooks receive what a Screen puts out. Each may be nil. Slices are valid only during the call,
// and a hook must not call back into the Screen.
type Hooks struct {
	// Reply receives the answer to one query.
	Reply func([]byte)
	// Line receives the plain text of a row that left the main screen. A wrapped row continues in the next.
	Line func(text []byte, wrapped bool)
	// Status receives each OSC 7501 report.
	Status func(Status)
	// Bell is called for each BEL.
	Bell func()
}

// cursor is what DECSC saves.
type cursor struct {
	x, y     int // x is the width while a wrap is pending
	pen      pen
	origin   bool    // y is addressed from the top margin
	graphics [2]bool // G0 and G1 hold the line-drawing set
	shift    uint8   // which of the two is in use
}

// Screen is one emulated terminal.
type Screen struct {
	cursor
	grid         // the one on show
	hidden  grid // the other; the alternate screen has no rows while it is hidden
	cols    int
	top     int // the scroll region, both ends included
	bottom  int
	ink     cell // the pen's id in place for a cell, or noInk after the pen has changed
	tabs    []bool
	modes   Modes
	title   string
	titles  []string
	reports []Status

	parser    parser
	palette   palette
	spare     *palette // what the last collection left, for the next to fill
	shortcuts shortcuts
	history   history
	cleared   []uint64 // hashes of the rows that the last clear removed
	unsettled int      // rows that must scroll off before the output counts as plain lines again
	scratch   []byte
	hooks     Hooks
}

// New returns a blank screen.
func New(cols, rows int, h Hooks) *Screen {
	cols, rows = clampSize(cols, rows)
	return &Screen{grid: newGrid(rows), cols: cols, bottom: rows - 1, hooks: h}
}

func clampSize(cols, rows int) (int, int) {
	return clamp(cols, MinCols, MaxCols), clamp(rows, 1, MaxRows)
}

func clamp(n, low, high int) int { return max(low, min(n, high)) }

// SetHooks replaces the hooks.
func (s *Screen) SetHooks(h Hooks) { s.hooks = h }

// Size is the width and height in cells.
func (s *Screen) Size() (cols, rows int) { return s.cols, len(s.rows) }

// Cursor is the cursor's column and row, from zero.
func (s *Screen) Cursor() (x, y int) { return min(s.x, s.cols-1), s.y }

// UsedRows counts the rows on show up to the last that holds text.
func (s *Screen) UsedRows() int { return usedRows(s.rows) }

// Title is the window title that the guest set, without control characters.
func (s *Screen) Title() string { return s.title }

// SoftReset prepares for the next guest: the main screen, default modes, no half-parsed sequence,
// and the cursor on a fresh line under what the last guest left. Copies of this Screen need a new Snapshot.
func (s *Screen) SoftReset() {
	s.useAlternate(false)
	s.resetState()
	s.parser.state = inGround
	s.title, s.titles, s.reports, s.cleared = "", nil, nil, nil
	s.unsettled = 0
	s.x, s.y = 0, 0
	if used := usedRows(s.rows); used > 0 {
		s.y = used - 1
		s.rows[s.y].wrapped = false
		for y := range used {
			s.rows[y].earlier = true
		}
		s.index()
	}
}

// EarlierRows counts the rows at the top that are unchanged since before SoftReset.
func (s *Screen) EarlierRows() (n int) {
	for n < len(s.rows) && s.rows[n].earlier {
		n++
	}
	return n
}

// hardReset is RIS.
func (s *Screen) hardReset() {
	s.useAlternate(false)
	s.resetState()
	s.x, s.y = 0, 0
	s.eraseScreen()
}

func (s *Screen) resetState() {
	s.cursor = cursor{x: s.x, y: s.y}
	s.saved, s.keyboards, s.keyboard = cursor{}, nil, 0
	s.ink, s.modes, s.tabs = 0, Modes{}, nil
	s.top, s.bottom = 0, len(s.rows)-1
}

// mainGrid is the main screen, on show or not.
func (s *Screen) mainGrid() *grid {
	if s.modes.AltScreen {
		return &s.hidden
	}
	return &s.grid
}

func (s *Screen) useAlternate(on bool) {
	if on == s.modes.AltScreen {
		return
	}
	s.modes.AltScreen = on
	if on {
		s.grid, s.hidden = newGrid(len(s.rows)), s.grid
		return
	}
	s.grid, s.hidden = s.hidden, grid{}
	for y := range s.rows {
		s.rows[y].shownAt = 0
	}
}
