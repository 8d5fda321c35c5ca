package attach

import (
	"fmt"
	"unicode/utf8"

	"harness/internal/screen"
)

// The bits of a mouse button code.
const (
	buttonMask   = 3 // 3 is none
	withShift    = 4
	modifierMask = 4 | 8 | 16
	moving       = 32
	wheelUp      = 64
	wheelDown    = 65
)

// byteOffset makes the numbers of the old encodings printable.
const byteOffset = 32

// mouse is one mouse event. Positions count from 1.
type mouse struct {
	button, x, y int
	release      bool
}

// decodeByteMouse reads the report of a terminal that does not know the SGR encoding.
func decodeByteMouse(p []byte) (event, int) {
	const length = len("\x1b[Mbxy")
	if len(p) < length {
		return event{}, 0
	}
	m := mouse{button: int(p[3] - byteOffset), x: int(p[4] - byteOffset), y: int(p[5] - byteOffset)}
	m.release = m.button&^modifierMask == buttonMask
	return event{kind: mouseEvent, mouse: m}, length
}

func (m mouse) is(button int) bool { return m.button&^modifierMask == button }

func (m mouse) isWheel() bool { return m.button&wheelUp != 0 }

// coveredBy reports whether a guest in this mode has asked for the event.
func (m mouse) coveredBy(mode screen.Mouse) bool {
	switch {
	case m.button&moving != 0 && m.button&buttonMask == buttonMask:
		return mode >= screen.MouseMotion
	case m.button&moving != 0:
		return mode >= screen.MouseDrags
	case m.release:
		return mode >= screen.MouseClicks
	}
	return mode >= screen.MousePresses
}

// appendFor encodes the event for a guest, or drops it if the guest's modes cannot hold it.
func (m mouse) appendFor(dst []byte, modes screen.Modes) []byte {
	if !m.coveredBy(modes.Mouse) {
		return dst
	}
	if modes.Mouse == screen.MousePresses {
		m.button &^= modifierMask
	}
	if modes.MouseEncoding == screen.MouseSGR {
		final := 'M'
		if m.release {
			final = 'm'
		}
		return fmt.Appendf(dst, "\x1b[<%d;%d;%d%c", m.button, m.x, m.y, final)
	}
	if m.release {
		m.button |= buttonMask
	}
	button, x, y := m.button+byteOffset, m.x+byteOffset, m.y+byteOffset
	switch {
	case modes.MouseEncoding == screen.MouseURXVT:
		return fmt.Appendf(dst, "\x1b[%d;%d;%dM", button, m.x, m.y)
	case modes.MouseEncoding == screen.MouseUTF8:
		return utf8.AppendRune(utf8.AppendRune(utf8.AppendRune(append(dst, "\x1b[M"...), rune(button)), rune(x)), rune(y))
	case max(button, x, y) <= 0xff:
		return append(dst, esc, '[', 'M', byte(button), byte(x), byte(y))
	}
	return dst
}

func (s *session) handleMouse(m mouse) {
	guest := s.view.screen.Modes()
	cols, rows := s.view.screen.Size()
	_, guestRows := s.window()
	switch {
	case m.button&withShift != 0 && !m.isWheel() && !m.is(moving|buttonMask):
		s.keyboard.selecting = true
	case s.overlay != nil:
		if m.is(wheelUp) {
			s.overlayKey(event{key: keyUp})
		} else if m.is(wheelDown) {
			s.overlayKey(event{key: keyDown})
		}
	case s.live() && guest.Mouse != screen.MouseOff:
		if m.y <= min(rows, guestRows) && m.x <= cols {
			s.keyboard.forGuest = m.appendFor(s.keyboard.forGuest, guest)
		}
		return
	case m.is(wheelUp):
		s.openScrollback(keyUp)
	}
	s.keyboard.redraw = true
}
