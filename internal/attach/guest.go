package attach

import (
	"context"
	"errors"
	"net"

	"harness/internal/api"
)

// connect makes name the harness on show, over conn if one is open already.
func (s *session) connect(name string, conn net.Conn) {
	if s.link != nil {
		s.link.stop()
	}
	ctx, stop := context.WithCancel(s.ctx)
	s.Name, s.overlay, s.bar = name, nil, ""
	s.view = newView(func() { s.bell = true })
	s.view.resize(s.window())
	s.view.setKind(s.harness())
	l := &link{client: s.client, stop: stop, request: s.request()}
	s.link = l
	go func() {
		err := l.run(ctx, conn, receiver{
			connected: func(up bool) {
				s.update(func() {
					if s.link == l {
						s.offline, s.view.stale = !up, true
					}
				})
			},
			frame: func(frame api.Frame, more bool) { s.receive(l, frame, more) },
		})
		if !errors.Is(ctx.Err(), context.Canceled) {
			s.end(err)
		}
	}()
}

func (s *session) receive(from *link, frame api.Frame, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from != s.link {
		return
	}
	if back, ok := s.overlay.(*scrollback); ok && back.loading && frame.Type == api.FrameHistory {
		back.load(frame.Data, s.view.screen)
		s.bar = ""
	}
	piped := s.view.piped
	if s.view.apply(frame); piped != s.view.piped {
		s.bar = ""
	}
	s.drawOutput(len(frame.Data), more)
}

// live reports whether input is the guest's.
func (s *session) live() bool { return s.overlay == nil && !s.ReadOnly && !s.view.piped }
