package screen

import (
	"fmt"
	"slices"
)

// Mouse says which mouse events the guest wants. Its values are the mode numbers.
type Mouse int

// Each covers the one before it.
const (
	MouseOff     Mouse = 0
	MousePresses Mouse = 9
	MouseClicks  Mouse = 1000
	MouseDrags   Mouse = 1002
	MouseMotion  Mouse = 1003
)

// MouseEncoding says how the guest wants mouse events written. Its values are the mode numbers.
type MouseEncoding int

// The encodings.
const (
	MouseBytes MouseEncoding = 0
	MouseUTF8  MouseEncoding = 1005
	MouseSGR   MouseEncoding = 1006
	MouseURXVT MouseEncoding = 1015
)

const (
	allKeyboardFlags = 31
	maxKeyboardStack = 16
)

// Modes is what the guest has asked of its terminal. The zero value is a fresh terminal.
type Modes struct {
	AltScreen       bool
	BracketedPaste  bool
	CursorKeys      bool // application cursor keys
	Keypad          bool // application keypad
	Focus           bool // report focus changes
	ColorScheme     bool // report changes between dark and light
	AlternateScroll bool // on the alternate screen, the wheel sends arrow keys
	Synchronized    bool // the guest is in the middle of a frame
	CursorHidden    bool
	CursorShape     int // as DECSCUSR numbers them
	Mouse           Mouse
	MouseEncoding   MouseEncoding
	Kitty           int // the kitty keyboard flags
	ModifyOtherKeys int

	colors                  [3]color // the default foreground, background and cursor, by OSC 10 to 12
	insert, newline, noWrap bool
}

// Modes returns the modes in force.
func (s *Screen) Modes() Modes {
	modes := s.modes
	modes.Kitty = s.keyboard
	return modes
}

// Display keeps only the modes that change how a terminal looks.
func (m Modes) Display() Modes {
	return Modes{CursorHidden: m.CursorHidden, CursorShape: m.CursorShape, colors: m.colors}
}

// switches lists the private modes that are one flag each.
var switches = [...]int{1, 7, 25, 66, 1004, 1007, 2004, 2026, 2031}

// flag returns the field behind one of switches, or nil, and whether it is true when the mode is reset.
func (m *Modes) flag(mode int) (field *bool, inverted bool) {
	switch mode {
	case 1:
		return &m.CursorKeys, false
	case 7:
		return &m.noWrap, true
	case 25:
		return &m.CursorHidden, true
	case 66:
		return &m.Keypad, false
	case 1004:
		return &m.Focus, false
	case 1007:
		return &m.AlternateScroll, false
	case 2004:
		return &m.BracketedPaste, false
	case 2026:
		return &m.Synchronized, false
	case 2031:
		return &m.ColorScheme, false
	}
	return nil, false
}

func (s *Screen) setMode(mode int, on bool) {
	if field, inverted := s.modes.flag(mode); field != nil {
		*field = on != inverted
		return
	}
	switch mode {
	case 6:
		s.origin = on
		s.moveTo(0, 0)
	case 9, 1000, 1002, 1003:
		if s.modes.Mouse = MouseOff; on {
			s.modes.Mouse = Mouse(mode)
		}
	case 1005, 1006, 1015:
		if on {
			s.modes.MouseEncoding = MouseEncoding(mode)
		} else if s.modes.MouseEncoding == MouseEncoding(mode) {
			s.modes.MouseEncoding = MouseBytes
		}
	case 47, 1047:
		s.useAlternate(on)
	case 1048:
		if on {
			s.saveCursor()
		} else {
			s.restoreCursor()
		}
	case 1049:
		if on && !s.modes.AltScreen {
			s.saveCursor()
			s.useAlternate(true)
		} else if !on && s.modes.AltScreen {
			s.useAlternate(false)
			s.y = s.saved.y // a return, and no move up
			s.restoreCursor()
		}
	}
}

func (s *Screen) setANSIModes(modes []int, on bool) {
	if slices.Contains(modes, 4) {
		s.modes.insert = on
	}
	if slices.Contains(modes, 20) {
		s.modes.newline = on
	}
}

// modeReport is DECRQM's answer: 0 unknown, 1 set, 2 reset, 3 always set.
func (s *Screen) modeReport(private bool, mode int) int {
	var on bool
	switch field, inverted := s.modes.flag(mode); {
	case !private && mode == 4:
		on = s.modes.insert
	case !private && mode == 20:
		on = s.modes.newline
	case !private:
		return 0
	case field != nil:
		on = *field != inverted
	case mode == 6:
		on = s.origin
	case mode == 9, mode == 1000, mode == 1002, mode == 1003:
		on = s.modes.Mouse == Mouse(mode)
	case mode == 1005, mode == 1006, mode == 1015:
		on = s.modes.MouseEncoding == MouseEncoding(mode)
	case mode == 47, mode == 1047, mode == 1049:
		on = s.modes.AltScreen
	case mode == 2027: // graphemes
		return 3
	default:
		return 0
	}
	if on {
		return 1
	}
	return 2
}

func (g *grid) pushKeyboard(flags int) {
	g.keyboards = pushBounded(g.keyboards, g.keyboard, maxKeyboardStack)
	g.keyboard = flags & allKeyboardFlags
}

// pushBounded appends to a stack that forgets its oldest entry when full.
func pushBounded[T int | string | Status](stack []T, item T, limit int) []T {
	if len(stack) == limit {
		stack = slices.Delete(stack, 0, 1)
	}
	return append(stack, item)
}

func (g *grid) popKeyboard(n int) {
	if rest := len(g.keyboards) - n; rest >= 0 {
		g.keyboard, g.keyboards = g.keyboards[rest], g.keyboards[:rest]
	} else {
		g.keyboard, g.keyboards = 0, nil
	}
}

func (g *grid) setKeyboard(flags, how int) {
	switch flags &= allKeyboardFlags; how {
	case 1:
		g.keyboard = flags
	case 2:
		g.keyboard |= flags
	case 3:
		g.keyboard &^= flags
	}
}

// AppendChange appends what takes a terminal from the modes old to m. It leaves out AltScreen.
func (m Modes) AppendChange(dst []byte, old Modes) []byte {
	for _, mode := range switches {
		now, inverted := m.flag(mode)
		was, _ := old.flag(mode)
		switch {
		case *now == *was:
		case mode == 66 && *now: // more terminals know these than the mode
			dst = append(dst, esc, '=')
		case mode == 66:
			dst = append(dst, esc, '>')
		default:
			dst = appendMode(dst, mode, *now != inverted)
		}
	}
	dst = appendChoice(dst, int(old.Mouse), int(m.Mouse))
	dst = appendChoice(dst, int(old.MouseEncoding), int(m.MouseEncoding))
	if m.CursorShape != old.CursorShape {
		dst = fmt.Appendf(dst, "\x1b[%d q", m.CursorShape)
	}
	if m.Kitty != old.Kitty {
		dst = fmt.Appendf(dst, "\x1b[=%d;1u", m.Kitty)
	}
	if m.ModifyOtherKeys != old.ModifyOtherKeys {
		if dst = append(dst, "\x1b[>4"...); m.ModifyOtherKeys != 0 {
			dst = appendArgs(dst, m.ModifyOtherKeys)
		}
		dst = append(dst, 'm')
	}
	for i, c := range m.colors {
		switch c {
		case old.colors[i]:
		case 0:
			dst = fmt.Appendf(dst, "\x1b]%d\a", 110+i)
		default:
			dst = fmt.Appendf(dst, "\x1b]%d;#%06x\a", 10+i, uint32(c&colorValue))
		}
	}
	return dst
}

func appendMode(dst []byte, mode int, on bool) []byte {
	if on {
		return fmt.Appendf(dst, "\x1b[?%dh", mode)
	}
	return fmt.Appendf(dst, "\x1b[?%dl", mode)
}

// appendChoice switches between modes that exclude each other; 0 is none.
func appendChoice(dst []byte, old, mode int) []byte {
	if old != mode && old != 0 {
		dst = appendMode(dst, old, false)
	}
	if old != mode && mode != 0 {
		dst = appendMode(dst, mode, true)
	}
	return dst
}
