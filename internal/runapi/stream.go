package runapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"harness/internal/api"
	"harness/internal/ondemand"
)

const maxStreams = 10_000

// envelope is an event as SSE carries it.
type envelope struct {
	ID        string           `json:"id"`
	RunID     string           `json:"run_id"`
	Type      api.RunEventType `json:"type"`
	Timestamp time.Time        `json:"timestamp"`
	Payload   struct {
		SchemaVersion  string `json:"schema_version"`
		ConversationID string `json:"conversation_id"`
		api.RunPayload
	} `json:"payload"`
}

func (s *Server) frame(t ondemand.Ticket, event api.RunEvent) []byte {
	e := envelope{ID: runID(t) + ":" + strconv.FormatInt(event.Seq, 10), RunID: runID(t), Type: event.Type, Timestamp: event.Time}
	e.Payload.SchemaVersion, e.Payload.ConversationID, e.Payload.RunPayload = "1", conversationID(t), event.Payload
	if parent, err := api.ParseRunRef(event.Payload.PreviousRun); err == nil {
		if run, err := s.runs.Ledger.Get(parent.Name, parent.ID); err == nil {
			e.Payload.PreviousRun = idPrefix + run.EventID
		}
	}
	data, _ := json.Marshal(e) // its times and numbers are bounded where they are read
	return fmt.Appendf(nil, "id: %s\nretry: 3000\nevent: %s\ndata: %s\n\n", e.ID, e.Type, data)
}

// resumeAt is the position after Last-Event-ID, or the beginning.
func resumeAt(r *http.Request) int64 {
	last := r.Header.Get("Last-Event-ID")
	seq, err := strconv.ParseInt(last[strings.LastIndexByte(last, ':')+1:], 10, 63)
	if err != nil || seq < 0 {
		return 0
	}
	return seq + 1
}

// stream is one reader's connection, written by its handler and by the keep-alive timer.
type stream struct {
	mu      sync.Mutex
	w       http.ResponseWriter
	control *http.ResponseController
	begun   bool
	closed  bool
}

func (st *stream) write(frames ...[]byte) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.closed {
		return context.Canceled
	}
	if !st.begun {
		st.begun = true
		st.w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		st.w.Header().Set("Cache-Control", "no-cache")
		st.w.Header().Set("X-Accel-Buffering", "no")
	}
	for _, frame := range frames {
		_ = st.control.SetWriteDeadline(time.Now().Add(patience)) // if the connection is gone, the write says so
		if _, err := st.w.Write(frame); err != nil {
			return err
		}
	}
	return st.control.Flush()
}

// close reports whether the reply has begun, after which an error can only cut it short.
func (st *stream) close() (begun bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.closed = true
	return st.begun
}

func (s *Server) events(c call, t ondemand.Ticket) error {
	defer s.streams.Add(-1)
	if s.streams.Add(1) > maxStreams {
		return refusal{http.StatusTooManyRequests, api.CodeBusy, fmt.Sprintf("%d streams are open already", maxStreams)}
	}
	ctx, hangUp := context.WithCancel(c.request.Context())
	defer hangUp()
	st := &stream{w: c.ResponseWriter, control: http.NewResponseController(c.ResponseWriter)}
	go s.keepOpen(ctx, c.request, st, hangUp)
	err := s.relay(ctx, c, t, st)
	if st.close() {
		return nil // the reader sees that there was no terminal event, and comes back
	}
	return err
}

// keepOpen pings a reader, and drops one whose key has been revoked meanwhile.
func (s *Server) keepOpen(ctx context.Context, r *http.Request, st *stream, hangUp func()) {
	defer hangUp()
	for ticks := time.Tick(s.keepAlive); ; {
		select {
		case <-ticks:
			if _, err := s.authenticate(r); err != nil || st.write([]byte(": ping\n\n")) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) relay(ctx context.Context, c call, t ondemand.Ticket, st *stream) (err error) {
	if t.Queued() {
		if err := st.write(); err != nil {
			return err
		}
		select {
		case <-t.Admitted:
		case <-ctx.Done():
		}
		t, err = s.find(c.key, runID(t))
		if err = errors.Join(ctx.Err(), err); err != nil {
			return err
		}
	}
	encode := func(event api.RunEvent) []byte { return s.frame(t, event) }
	var frames [][]byte
	return s.runs.Follow(ctx, t.Run, resumeAt(c.request), func(events []*ondemand.Event) error {
		frames = frames[:0]
		for _, event := range events {
			frames = append(frames, event.Encoded(encode))
		}
		return st.write(frames...)
	})
}
