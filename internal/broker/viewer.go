package broker

import (
	"bytes"
	"context"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/logs"
)

const (
	// maxQueued is how far a viewer may fall behind before a repaint replaces its backlog.
	maxQueued = 1 << 20
	// maxDirect is the most output that the reader sends itself. It spares an echo one thread switch.
	maxDirect    = floodRead - 1
	pingInterval = 15 * time.Second
	recentLines  = 200
	// typingPatience is how long a guest may keep a viewer from typing, and so from detaching.
	typingPatience = 5 * time.Second
)

// viewer is one attached client. The session's lock guards all that changes.
type viewer struct {
	api.AttachSession
	session  *Session
	readOnly bool
	out      api.Outlet
	wake     chan struct{}
	resized  bool // its joining changed the guest's size

	begun       []byte // the rest of a frame that is partly sent
	queued      []byte // whole frames
	writing     bool
	stale       bool // owed a snapshot, and sent no output until then
	missedLines bool
	wantHistory bool
	dismissed   bool
}

// Join adds a viewer, and owes it the screen or the recent lines. It returns nil once the session is closed.
func (s *Session) Join(out api.Outlet, r api.AttachRequest) api.Viewer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.needScreen()
	s.flush()
	s.viewerID++
	v := &viewer{session: s, readOnly: r.ReadOnly, out: out, wake: make(chan struct{}, 1)}
	v.AttachSession = api.AttachSession{ID: s.viewerID, Mode: "rw", Cols: r.Cols, Rows: r.Rows, CreatedAt: time.Now()}
	if r.ReadOnly {
		v.Mode = "ro"
	}
	s.viewers = append(s.viewers, v)
	v.resized = s.fit()
	if v.stale = false; s.linesFile == "" {
		v.queued = s.appendSnapshot(nil)
	} else {
		text, _, _ := logs.Tail(s.linesFile, logs.Query{Lines: recentLines}) // a viewer can do without
		v.queued = api.AppendFrame(nil, api.FrameLines, lastLines([]byte(text), maxQueued/2))
	}
	nudge(v.wake)
	return v
}

func (v *viewer) Leave() {
	s := v.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.viewers = slices.DeleteFunc(s.viewers, func(other *viewer) bool { return other == v })
	s.fit()
}

// lastLines returns the whole lines in the last limit bytes of text.
func lastLines(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	}
	_, rest, _ := bytes.Cut(text[len(text)-limit:], []byte("\n"))
	return rest
}

func (v *viewer) Take(ctx context.Context, frame api.Frame) error {
	s := v.session
	if frame.Type == api.FrameInput {
		if in := s.input.Load(); !v.readOnly && !in.offer(frame.Data, maxBacklog) {
			ctx, cancel := context.WithTimeout(ctx, typingPatience)
			defer cancel()
			return in.write(ctx, frame.Data)
		}
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch frame.Type {
	case api.FrameResize:
		v.Cols, v.Rows, _ = frame.Size()
		s.fit()
	case api.FrameWantHistory:
		v.wantHistory = true
		nudge(v.wake)
	}
	return nil
}

func (v *viewer) Serve(ctx context.Context) error {
	s := v.session
	if v.resized {
		go s.remindOfSize(ctx)
	}
	ping := time.NewTicker(pingInterval)
	defer ping.Stop()
	var out []byte
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ping.C:
			out = api.AppendFrame(out, api.FramePing, nil)
		case <-v.wake:
		}
		s.mu.Lock()
		out = s.collect(v, out)
		last := v.dismissed
		v.writing = true
		s.mu.Unlock()
		if _, err := v.out.Write(out); last {
			return nil
		} else if err != nil {
			return err
		}
		if out = out[:0]; cap(out) > 2*maxQueued {
			out = nil
		}
		s.mu.Lock()
		v.writing = false
		s.mu.Unlock()
	}
}

// collect returns all that the viewer is owed, followed by the frames in extra.
func (s *Session) collect(v *viewer, extra []byte) []byte {
	out := v.queued
	if len(v.begun) > 0 {
		out = append(v.begun, out...)
	}
	if v.stale {
		out = s.appendSnapshot(out)
	}
	if v.missedLines {
		out = api.AppendFrame(out, api.FrameLines, logs.Note(time.Now(), "this viewer fell behind and missed lines; the log has them"))
	}
	if v.wantHistory {
		out = api.AppendFrame(out, api.FrameHistory, lastLines(s.history(), api.MaxFrameBytes))
	}
	out = append(out, extra...)
	v.begun, v.queued, v.stale, v.missedLines, v.wantHistory = nil, extra[:0], false, false, false
	return out
}

func (s *Session) appendSnapshot(dst []byte) []byte {
	cols, rows := s.screen.Size()
	return api.AppendFrame(dst, api.FrameSnapshot, append(api.AppendSize(nil, cols, rows), s.screen.Snapshot()...))
}

// broadcast never waits for a viewer.
func (s *Session) broadcast(kind api.FrameType, data []byte) {
	for _, v := range s.viewers {
		switch {
		case v.dismissed || v.stale && kind == api.FrameOutput:
			continue
		case len(v.queued) > maxQueued:
			v.queued, v.stale, v.missedLines = v.queued[:0], kind == api.FrameOutput, kind == api.FrameLines
		default:
			direct := !v.writing && !v.stale && len(v.begun)+len(v.queued) == 0 && len(data) <= maxDirect
			v.queued = api.AppendFrame(v.queued, kind, data)
			if direct {
				v.begun, v.queued = bytes.Clone(v.queued[v.out.WriteNow(v.queued):]), v.queued[:0]
				if len(v.begun) == 0 {
					continue
				}
			}
		}
		nudge(v.wake)
	}
}

// repaint owes every viewer a snapshot, unless they are shown lines.
func (s *Session) repaint() {
	for _, v := range s.viewers {
		v.stale = s.linesFile == ""
		nudge(v.wake)
	}
}

// dismiss hangs up. Without a reason the client takes it for a restart, and reconnects.
func (v *viewer) dismiss(reason string) {
	v.dismissed = true
	if conn, ok := v.out.(socket); ok {
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	}
	if reason != "" {
		v.queued = api.AppendFrame(v.queued, api.FrameClosed, []byte(reason))
		// The daemon may exit before the viewer's writer runs again.
		if !v.writing && len(v.begun) == 0 {
			v.queued = v.queued[v.out.WriteNow(v.queued):]
		}
	}
	nudge(v.wake)
}
