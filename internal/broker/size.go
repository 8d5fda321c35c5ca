package broker

import (
	"context"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/screen"
	"harness/internal/wait"
)

func (v *viewer) counts() bool { return !v.readOnly && v.Cols > 0 && v.Rows > 0 }

// fit gives the guest the least width and the least height among its viewers, and reports a change.
func (s *Session) fit() bool {
	cols, rows, counted := screen.MaxCols, screen.MaxRows, false
	for _, v := range s.viewers {
		if v.counts() {
			cols, rows, counted = min(cols, max(v.Cols, 2)), min(rows, v.Rows), true
		}
	}
	return counted && s.resize(cols, rows)
}

// SetSize sizes the screen for the next run, unless a viewer decides that or either side is 0.
func (s *Session) SetSize(cols, rows int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cols > 0 && rows > 0 && !slices.ContainsFunc(s.viewers, (*viewer).counts) {
		s.needScreen()
		s.resize(cols, rows)
	}
}

func (s *Session) resize(cols, rows int) (changed bool) {
	if nowCols, nowRows := s.screen.Size(); s.closed || cols == nowCols && rows == nowRows {
		return false
	}
	s.flush()
	s.screen.Resize(cols, rows)
	if l := s.run.terminal(); l != nil {
		l.checkpoint() // the tape holds output only, so a replay must start after this
		l.source.resize(s.screen.Size())
		l.sendReplies()
		l.unflushed = true
		l.flush()
	}
	s.repaint()
	return true
}

// remindOfSize serves a guest that was resized while starting, before it listened for that.
func (s *Session) remindOfSize(ctx context.Context) {
	const starting = 30 * time.Second
	for _, gap := range [...]time.Duration{300, 900, 2000, 4000} {
		if !wait.Sleep(ctx, gap*time.Millisecond) {
			return
		}
		s.mu.Lock()
		if l := s.run.terminal(); l != nil && time.Since(s.run.began) < starting {
			l.source.remindOfSize()
		}
		s.mu.Unlock()
	}
}

func (s *Session) describeViewers() (described []api.AttachSession) {
	for _, v := range s.viewers {
		cols, rows := s.screen.Size()
		d := v.AttachSession
		d.SetsMinimum = v.counts() && (v.Cols == cols || v.Rows == rows)
		described = append(described, d)
	}
	return described
}
