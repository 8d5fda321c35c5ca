package attach

import (
	"time"

	"harness/internal/screen"
	"harness/internal/ui"
)

const (
	// Past floodBytes of output within one floodFrame, the screen is drawn once per floodFrame.
	floodBytes = 32 << 10
	floodFrame = 16 * time.Millisecond
	// A guest that never ends a synchronised frame is drawn after this long.
	frameTimeout = 200 * time.Millisecond
)

// pace holds drawing back while the guest floods or is in the middle of a frame.
type pace struct {
	since time.Time
	bytes int
	timer *time.Timer
	due   time.Time // of the timer; zero when none is set
}

// paceOutput reports whether to draw n bytes of output at once. If they will be overdrawn in a moment, it draws later.
func (s *session) paceOutput(n int, more bool) bool {
	now := time.Now()
	if now.Sub(s.pace.since) > floodFrame {
		s.pace.since, s.pace.bytes = now, 0
	}
	s.pace.bytes += n
	switch {
	case s.overlay == nil && s.view.screen.Modes().Synchronized:
		s.drawBy(now.Add(frameTimeout))
	case more, s.pace.bytes > floodBytes:
		s.drawBy(now.Add(floodFrame))
	default:
		return true
	}
	return false
}

func (s *session) drawBy(due time.Time) {
	p := &s.pace
	if !p.due.IsZero() && p.due.Before(due) {
		return
	}
	if p.due = due; p.timer != nil {
		p.timer.Reset(time.Until(due))
		return
	}
	p.timer = time.AfterFunc(time.Until(due), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		defer s.survivePanic()
		s.draw()
	})
}

func (s *session) draw() { s.write(s.render()) }

func (s *session) write(out []byte) {
	if len(out) == 0 {
		return
	}
	if s.lent != nil {
		s.lent.warnOf(s.painter.shown.modes)
	}
	if _, err := s.Out.Write(out); err != nil {
		s.end(err)
	}
}

// render returns what brings the terminal up to date. It must all be written.
func (s *session) render() []byte {
	if !s.pace.due.IsZero() {
		s.pace.timer.Stop()
		s.pace.due = time.Time{}
	}
	if s.ctx.Err() != nil {
		return nil
	}
	next := picture{content: s.view.screen, awaited: s.view.awaited, modes: s.outerModes(), bell: s.bell}
	next.cols, next.rows = s.window()
	if s.overlay != nil {
		next.content, next.awaited = s.overlay.render(next.cols, next.rows), false
	}
	if s.bar == "" {
		s.bar = s.renderBar(next.cols)
	}
	if s.Size.Rows != 1 {
		next.bar = s.bar
	}
	if next.title, s.bell = s.view.screen.Title(), false; next.title == "" {
		next.title = ui.Clean(s.Name)
	}
	return s.painter.paint(next)
}

// outerModes are the guest's while it has the keys. Pastes are always bracketed and mouse events
// always reported, in one encoding, so that they can be told from chords; input undoes that for the guest.
func (s *session) outerModes() screen.Modes {
	guest := s.view.screen.Modes()
	modes := guest.Display()
	if s.live() {
		modes.CursorKeys, modes.Keypad, modes.Focus, modes.ColorScheme = guest.CursorKeys, guest.Keypad, guest.Focus, guest.ColorScheme
		modes.Kitty, modes.ModifyOtherKeys, modes.Mouse = guest.Kitty, guest.ModifyOtherKeys, guest.Mouse
	}
	modes.BracketedPaste, modes.MouseEncoding = true, screen.MouseSGR
	modes.CursorHidden = modes.CursorHidden || s.overlay != nil
	if modes.Mouse = max(modes.Mouse, screen.MouseClicks); s.keyboard.selecting {
		modes.Mouse = screen.MouseOff
	}
	return modes
}
