package broker

import (
	"bytes"
	"context"
	"net"
	"slices"
	"syscall"
	"time"

	"harness/internal/api"
	"harness/internal/logs"
)

const (
	// maxQueued is how far a viewer may fall behind before a repaint replaces its backlog.
	maxQueued = 1 << 20
	// maxDirect is the most output that the reader sends itself. It spares an echo one thread switch.
	maxDirect    = 512
	pingInterval = 15 * time.Second
	maxSilence   = 60 * time.Second
	recentLines  = 200
	// lastKeysPatience is for what a viewer typed just before it left.
	lastKeysPatience = 5 * time.Second
)

// viewer is one attached client. The session's lock guards all that changes.
type viewer struct {
	api.AttachSession
	readOnly bool
	conn     net.Conn
	raw      syscall.RawConn // nil if conn has no descriptor
	wake     chan struct{}

	begun       []byte // the rest of a frame that is partly sent
	queued      []byte // whole frames
	writing     bool
	stale       bool // owed a snapshot, and sent no output until then
	missedLines bool
	wantHistory bool
	dismissed   bool
}

// Attach serves one viewer until it leaves or the session closes.
func (s *Session) Attach(conn net.Conn, r api.AttachRequest) {
	v := &viewer{readOnly: r.ReadOnly, conn: conn, wake: make(chan struct{}, 1)}
	v.AttachSession = api.AttachSession{Mode: "rw", Cols: r.Cols, Rows: r.Rows, CreatedAt: time.Now()}
	if r.ReadOnly {
		v.Mode = "ro"
	}
	if direct, ok := conn.(syscall.Conn); ok {
		v.raw, _ = direct.SyscallConn()
	}
	ctx, leave := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if !s.join(ctx, v) {
		leave()
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		defer leave()
		s.writeTo(ctx, v)
	}()
	s.readFrom(ctx, v)
	leave()
	<-written
	s.mu.Lock()
	defer s.mu.Unlock()
	s.viewers = slices.DeleteFunc(s.viewers, func(other *viewer) bool { return other == v })
	s.fit()
}

func (s *Session) join(ctx context.Context, v *viewer) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	s.needScreen()
	s.flush()
	s.viewerID++
	v.ID = s.viewerID
	s.viewers = append(s.viewers, v)
	if s.fit() {
		go s.remindOfSize(ctx)
	}
	if v.stale = false; s.linesFile == "" {
		v.queued = s.appendSnapshot(nil)
	} else {
		text, _, _ := logs.Tail(s.linesFile, logs.Query{Lines: recentLines}) // a viewer can do without
		v.queued = api.AppendFrame(nil, api.FrameLines, lastLines([]byte(text), maxQueued/2))
	}
	nudge(v.wake)
	return true
}

// lastLines returns the whole lines in the last limit bytes of text.
func lastLines(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	}
	_, rest, _ := bytes.Cut(text[len(text)-limit:], []byte("\n"))
	return rest
}

func (s *Session) readFrom(ctx context.Context, v *viewer) {
	frames := api.NewFrameReader(v.conn)
	var renewed time.Time
	for {
		if now := time.Now(); now.Sub(renewed) > time.Second {
			_, renewed = v.conn.SetReadDeadline(now.Add(maxSilence)), now
		}
		frame, err := frames.Next()
		if err != nil {
			return
		}
		switch frame.Type {
		case api.FrameInput:
			if !v.readOnly && s.input.Load().write(ctx, frame.Data) != nil {
				return
			}
		case api.FrameResize:
			s.mu.Lock()
			v.Cols, v.Rows, _ = frame.Size()
			s.fit()
			s.mu.Unlock()
		case api.FrameWantHistory:
			s.mu.Lock()
			v.wantHistory = true
			nudge(v.wake)
			s.mu.Unlock()
		}
	}
}

func (s *Session) writeTo(ctx context.Context, v *viewer) {
	ping := time.NewTicker(pingInterval)
	defer ping.Stop()
	var out []byte
	for {
		select {
		case <-ctx.Done():
			return
		case <-ping.C:
			out = api.AppendFrame(out, api.FramePing, nil)
		case <-v.wake:
		}
		s.mu.Lock()
		out = s.collect(v, out)
		last := v.dismissed
		v.writing = true
		s.mu.Unlock()
		if _, err := v.conn.Write(out); last {
			return
		} else if err != nil {
			_ = sleep(ctx, lastKeysPatience) // the reader ends ctx once it has passed them on
			return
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
			direct := v.raw != nil && !v.writing && !v.stale && len(v.begun)+len(v.queued) == 0 && len(data) <= maxDirect
			v.queued = api.AppendFrame(v.queued, kind, data)
			if direct {
				v.begun, v.queued = bytes.Clone(v.queued[writeNow(v.raw, v.queued):]), v.queued[:0]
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
	_ = v.conn.SetWriteDeadline(time.Now().Add(time.Second))
	if reason != "" {
		v.queued = api.AppendFrame(v.queued, api.FrameClosed, []byte(reason))
		// The daemon may exit before the viewer's writer runs again.
		if v.raw != nil && !v.writing && len(v.begun) == 0 {
			v.queued = v.queued[writeNow(v.raw, v.queued):]
		}
	}
	nudge(v.wake)
}
