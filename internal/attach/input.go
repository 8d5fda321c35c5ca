package attach

import (
	"bytes"
	"io"
	"slices"

	"harness/internal/api"
	"harness/internal/screen"
)

// keyboard is what the input so far has left to be finished.
type keyboard struct {
	pending   bool         // the prefix has been pressed
	pasting   bool         // between the brackets of a paste
	bracketed bool         // the guest was sent this paste's opening bracket
	selecting bool         // the mouse is the terminal's own until the next key
	taken     []screen.Key // presses that the guest did not get, so it does not get their releases
	forGuest  []byte
	redraw    bool
}

const maxTakenKeys = 8

func (s *session) readInput() {
	_, _ = io.Copy(&typing{session: s}, s.In) // however it ends, there are no more keys
	s.end(errDetached)
}

// typing takes what the user's terminal sends, until the session has ended.
type typing struct {
	session *session
	held    []byte
}

func (t *typing) Write(p []byte) (int, error) {
	t.held = append(t.held, p...)
	t.held = t.held[:copy(t.held, t.session.input(t.held))]
	return len(p), t.session.ctx.Err()
}

// input acts on what the user's terminal sent, and returns the start of a sequence that is cut off.
func (s *session) input(p []byte) (rest []byte) {
	rest, to, forGuest := s.sortInput(p)
	if len(forGuest) > 0 {
		to.send(api.FrameInput, forGuest)
	}
	if s.detaching { // only now, so that the keys before the chord arrive
		s.end(errDetached)
	}
	return rest
}

// sortInput acts on the session's own keys. The guest's are sent without the lock, since that may wait.
func (s *session) sortInput(p []byte) (rest []byte, to *link, forGuest []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.survivePanic()
	k := &s.keyboard
	k.forGuest, k.redraw = k.forGuest[:0], false
	for n := 1; len(p) > 0 && n > 0 && !s.detaching; p = p[n:] {
		if k.pasting {
			n = s.paste(p)
			continue
		}
		var e event
		if e, n = decode(p); n > 0 {
			s.handle(e, p[:n])
		}
	}
	if k.redraw {
		s.bar = ""
		s.draw()
	}
	return p, s.link, k.forGuest
}

func (s *session) pass(raw []byte) {
	if s.live() {
		s.keyboard.forGuest = append(s.keyboard.forGuest, raw...)
	}
}

func (s *session) handle(e event, raw []byte) {
	k := &s.keyboard
	switch e.kind {
	case keyPress:
		k.redraw, k.selecting = k.redraw || k.selecting, false
		k.taken = slices.DeleteFunc(k.taken, e.sameKey)
		if s.takeKey(e) {
			k.taken, k.redraw = append(k.taken[max(0, len(k.taken)-maxTakenKeys):], e.key), true
		} else {
			s.pass(raw)
		}
	case keyRelease:
		if !slices.ContainsFunc(k.taken, e.sameKey) {
			s.pass(raw)
		}
	case mouseEvent:
		s.handleMouse(e.mouse)
	case pasteStart:
		k.redraw = k.redraw || k.pending
		k.pending, k.pasting, k.bracketed = false, true, s.view.screen.Modes().BracketedPaste
		if k.bracketed {
			s.pass(raw)
		}
	case report:
		s.pass(raw)
	}
}

// sameKey ignores modifiers, which may be let go of first.
func (e event) sameKey(key screen.Key) bool {
	return key.Code == e.key.Code && key.Final == e.key.Final
}

// takeKey acts on a key that is not for the guest, and reports whether it was one.
func (s *session) takeKey(e event) bool {
	k := &s.keyboard
	switch {
	case k.pending && e.key == s.prefix:
		k.pending, k.redraw = false, true
		return false
	case k.pending:
		k.pending = false
		s.chord(e)
	case e.key == s.prefix:
		k.pending = true
	case s.overlay != nil:
		s.overlayKey(e)
	case s.live():
		return false
	case e.key == keyPageUp:
		s.openScrollback(keyPageUp)
	}
	return true
}

// chord acts on the key after the prefix.
func (s *session) chord(e event) {
	switch e.text {
	case 'd':
		s.detaching = true
	case '[':
		s.openScrollback(screen.Key{})
	case 'h':
		s.hop(-1)
	case 'l':
		s.hop(1)
	case 's':
		s.control("start", s.start)
	case 'r':
		s.control("restart", s.restart)
	case 'f':
		if s.view.piped && s.view.format != nil {
			s.view.toggleRaw()
		} else {
			s.tell("this harness has only one view")
		}
	case '?':
		s.overlay = &help{prefix: keyLabel(s.prefix)}
	}
}

// paste takes pasted text up to and with the closing bracket, and returns how much that is.
func (s *session) paste(p []byte) int {
	text, _, closed := bytes.Cut(p, []byte(screen.PasteEnd))
	if i := bytes.LastIndexByte(p, esc); !closed && i >= 0 && bytes.HasPrefix([]byte(screen.PasteEnd), p[i:]) {
		text = p[:i]
	}
	if back, ok := s.overlay.(*scrollback); ok {
		back.paste(string(text))
		s.keyboard.redraw = true
	}
	s.pass(text)
	if !closed {
		return len(text)
	}
	if s.keyboard.pasting = false; s.keyboard.bracketed {
		s.pass([]byte(screen.PasteEnd))
	}
	return len(text) + len(screen.PasteEnd)
}
