package attach

import (
	"fmt"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/screen"
)

// overlay is shown in place of the guest, and has the keys, until it is closed.
type overlay interface {
	render(cols, rows int) *screen.Screen
	// press acts on a key and reports whether the overlay stays open.
	press(e event) bool
	hints() []string
}

var (
	keyUp       = screen.Key{Code: 1, Final: 'A'}
	keyDown     = screen.Key{Code: 1, Final: 'B'}
	keyPageUp   = screen.Key{Code: 5, Final: '~'}
	keyPageDown = screen.Key{Code: 6, Final: '~'}
	keyHome     = screen.Key{Code: 1, Final: 'H'}
	keyEnd      = screen.Key{Code: 1, Final: 'F'}
	keyFind     = screen.Key{Code: 1, Final: '~'} // Home, from tmux and the Linux console
	keySelect   = screen.Key{Code: 4, Final: '~'} // and End
	keyEscape   = screen.Key{Code: esc}
	keyEnter    = screen.Key{Code: '\r'}
	keyErase    = screen.Key{Code: 0x7f}
	keyCtrlC    = screen.Key{Code: 'c', Modifiers: screen.Ctrl}
	keyCtrlH    = screen.Key{Code: 'h', Modifiers: screen.Ctrl}
)

func (s *session) overlayKey(e event) {
	if !s.overlay.press(e) {
		s.overlay = nil
	}
}

// page returns a screen that shows lines, cropped.
func page(lines []string, cols, rows int) *screen.Screen {
	result := screen.New(cols, rows, screen.Hooks{})
	for y, line := range lines[:min(len(lines), rows)] {
		fmt.Fprintf(result, "\x1b[%dH%s%s", y+1, resetStyle, ansi.Truncate(line, cols, ""))
	}
	return result
}

// help lists the keys.
type help struct {
	prefix string
	shown  *screen.Screen
}

func (h *help) press(event) bool { return false }

func (h *help) hints() []string { return []string{"any key closes the help"} }

func (h *help) render(cols, rows int) *screen.Screen {
	if h.shown != nil {
		if c, r := h.shown.Size(); c == cols && r == rows {
			return h.shown
		}
	}
	var lines []string
	heading := func(text string) { lines = append(lines, "", "  \x1b[1m"+text) }
	entry := func(keys, effect string) { lines = append(lines, fmt.Sprintf("    %-18s %s", keys, effect)) }
	heading("Press " + h.prefix + ", then")
	entry("d", "detach; the harness keeps running")
	entry("[", "scroll back and search")
	entry("h, l", "hop to the previous, next harness")
	entry("s, r", "start, restart this harness")
	entry("f", "readable or raw lines of a one-shot")
	entry(h.prefix, "send "+h.prefix+" itself")
	heading("In scrollback")
	entry("k, j, ↑, ↓, wheel", "one line")
	entry("PgUp, PgDn", "one page")
	entry("g, G, Home, End", "top, bottom")
	entry("/", "search; n, N for the next, previous match")
	entry("q, Esc", "back to the live screen")
	heading("Mouse")
	entry("Shift and drag", "select text with your terminal")
	h.shown = page(lines, cols, rows)
	return h.shown
}
