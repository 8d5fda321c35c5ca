package attach

import (
	"context"
	"errors"

	"harness/internal/api"
)

// connect shows the harness that the session names, over first if one is open already.
func (s *session) connect(first wire) {
	if s.link != nil {
		s.link.stop()
	}
	ctx, stop := context.WithCancel(s.ctx)
	s.overlay, s.bar = nil, ""
	s.view = newView(func() { s.bell = true })
	s.view.resize(s.window())
	s.view.setKind(s.harness())
	l := &link{dial: s.dial, stop: stop, request: s.request(), wire: first} // keys typed ahead may come before it runs
	s.link = l
	go func() {
		err := l.run(ctx, first, receiver{
			connected: func(up bool) {
				s.update(func() {
					if s.link == l {
						s.offline, s.view.stale = !up, true
					}
				})
			},
			frame:    func(frame api.Frame, more bool) { s.receive(l, frame, more) },
			frameNow: func(frame api.Frame) bool { return s.receiveNow(l, frame) },
		})
		if !errors.Is(ctx.Err(), context.Canceled) {
			s.end(err)
		}
	}()
}

func (s *session) receive(from *link, frame api.Frame, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.survivePanic()
	if s.apply(from, frame, more) {
		s.draw()
	}
}

// receiveNow is receive for a caller that cannot wait, in a session that the daemon hosts.
func (s *session) receiveNow(from *link, frame api.Frame) (taken bool) {
	if !s.mu.TryLock() {
		return false
	}
	var rest []byte
	defer func() {
		if len(rest) == 0 {
			s.mu.Unlock()
			return
		}
		go func() { // it inherits the lock, so the frames that follow are refused and queue up
			defer s.mu.Unlock()
			s.write(rest)
		}()
	}()
	defer s.survivePanic()
	if s.apply(from, frame, false) {
		out := s.render()
		rest = out[s.lent.writeNow(out, s.painter.shown.modes):]
	}
	return true
}

// apply takes a frame in, and reports whether to draw at once.
func (s *session) apply(from *link, frame api.Frame, more bool) bool {
	if from != s.link {
		return false
	}
	if back, ok := s.overlay.(*scrollback); ok && back.loading && frame.Type == api.FrameHistory {
		back.load(frame.Data, s.view.screen)
		s.bar = ""
	}
	piped := s.view.piped
	if s.view.apply(frame); piped != s.view.piped {
		s.bar = ""
	}
	return s.paceOutput(len(frame.Data), more)
}

// live reports whether input is the guest's.
func (s *session) live() bool { return s.overlay == nil && !s.ReadOnly && !s.view.piped }
