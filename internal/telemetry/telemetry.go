// Package telemetry exports what agents do as OTLP logs and traces, and to the events file.
package telemetry

import (
	"cmp"
	"context"
	"encoding/hex"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"harness/internal/agent"
	"harness/internal/config"
	"harness/ledger"
)

// maxOpenCalls bounds the tool calls of one session that wait for their result.
const maxOpenCalls = 64

// Exporter is goroutine-safe. A nil one exports nothing.
type Exporter struct {
	table              config.Telemetry
	logs, traces, file *pipe // nil is off
	abort              context.CancelFunc
	workers            sync.WaitGroup

	mu       sync.Mutex
	sessions map[sessionKey]*session // nil once closed
}

type sessionKey struct{ harness, id string }

// session is a stretch of activity, which ends with a result or after idle_flush. Each stretch is
// one root span of the session's trace.
type session struct {
	sessionKey
	adapter string
	root    *item
	open    []openCall
	idle    *time.Timer
}

type openCall struct {
	id   string
	item *item
}

// New starts exporting as the table and the OTEL_* variables say. With no destination it returns nil.
func New(table config.Telemetry, log *slog.Logger) (*Exporter, error) {
	s, err := resolve(table, os.Getenv)
	if err != nil || (s.logs == nil && s.traces == nil && table.EventsFile == "") {
		return nil, err
	}
	file := &eventsFile{path: table.EventsFile, maxBytes: table.EventsFileMaxMB << 20, keep: table.EventsFileKeep}
	if file.path != "" {
		if err := file.write(nil); err != nil {
			return nil, invalid("correct events_file in [telemetry]", "%v", err)
		}
	}
	ctx, abort := context.WithCancel(context.Background())
	x := &Exporter{table: table, abort: abort, sessions: map[sessionKey]*session{}}
	start := func(name string, interval time.Duration, send func(context.Context, []*item) error) *pipe {
		p := newPipe(name, table.QueueSize, table.BatchSize)
		x.workers.Go(func() { p.run(ctx, interval, send, log) })
		return p
	}
	if s.logs != nil {
		x.logs = start("otlp_logs", table.BatchInterval, s.logs.sender(s.resource, encodeLogs))
	}
	if s.traces != nil {
		x.traces = start("otlp_traces", table.BatchInterval, s.traces.sender(s.resource, encodeTraces))
	}
	if file.path != "" {
		x.file = start("events_file", 0, func(_ context.Context, batch []*item) error { return file.write(batch) })
	}
	return x, nil
}

// Export takes each event of h's agent, and never blocks. It checks h's consent.
func (x *Exporter) Export(h *config.Harness, e agent.Event) {
	// An ambiguous session may be that of a harness which did not consent.
	if x == nil || !x.table.Exports(h) || e.Ambiguous {
		return
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.sessions == nil {
		return
	}
	s := x.sessionOf(h, e)
	if e.Time.After(s.root.end) {
		s.root.end = e.Time
	}
	switch e.Kind {
	case agent.KindTool:
		// A call waits for its result, which says how long it took and whether it failed.
		s.open = append(s.open, openCall{e.CallID, s.newItem(e, x.table.OmitPrompts)})
		if e.CallID == "" {
			x.release(s, len(s.open)-1)
		} else if len(s.open) > maxOpenCalls {
			x.release(s, 0)
		}
	case agent.KindToolResult:
		if i := slices.IndexFunc(s.open, func(c openCall) bool { return c.id == e.CallID }); i >= 0 {
			s.open[i].item.end = e.Time
			if e.Error {
				s.open[i].item.severity = warning
			}
			x.release(s, i)
		}
	case agent.KindMark:
		if e.Action == agent.ActionTurnEnd || e.Action == agent.ActionResult {
			x.releaseAll(s)
		}
		it := s.newItem(e, x.table.OmitPrompts)
		x.emit(it)
		if e.Action == agent.ActionResult {
			s.root.severity = it.severity
			x.finish(s)
		}
	}
}

func (x *Exporter) sessionOf(h *config.Harness, e agent.Event) *session {
	key := sessionKey{h.Name, e.Session}
	if s := x.sessions[key]; s != nil {
		s.idle.Reset(x.table.IdleFlush)
		return s
	}
	s := &session{sessionKey: key, adapter: cmp.Or(string(h.Transcripts), string(h.Kind))}
	s.root = &item{
		name: "session " + h.Name, start: e.Time, end: e.Time, attributes: s.attributes(),
		trace: traceID(h.Name, e.Session), span: [8]byte(digest("root", e.Session, e.ID)),
	}
	s.idle = time.AfterFunc(x.table.IdleFlush, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.sessions[key] == s {
			x.finish(s)
		}
	})
	x.sessions[key] = s
	return s
}

func (s *session) attributes() map[string]string {
	return map[string]string{"harness.name": s.harness, "agent.adapter": s.adapter, "agent.session.id": s.id}
}

func (x *Exporter) emit(it *item) {
	for _, p := range x.pipes() {
		p.push(it)
	}
}

func (x *Exporter) pipes() []*pipe {
	return slices.DeleteFunc([]*pipe{x.logs, x.traces, x.file}, func(p *pipe) bool { return p == nil })
}

func (x *Exporter) release(s *session, i int) {
	x.emit(s.open[i].item)
	s.open = slices.Delete(s.open, i, i+1)
}

func (x *Exporter) releaseAll(s *session) {
	for len(s.open) > 0 {
		x.release(s, 0)
	}
}

func (x *Exporter) finish(s *session) {
	s.idle.Stop()
	x.releaseAll(s)
	if x.traces != nil {
		x.traces.push(s.root)
	}
	delete(x.sessions, s.sessionKey)
}

// Stamp gives the sessions of h's run their trace ids, if its traces are exported.
func (x *Exporter) Stamp(h *config.Harness, run *ledger.Run) {
	if x == nil || x.traces == nil || !x.table.Exports(h) {
		return
	}
	run.Sessions = slices.Clone(run.Sessions)
	for i, s := range run.Sessions {
		id := traceID(h.Name, s.ID)
		run.Sessions[i].TraceID = hex.EncodeToString(id[:])
	}
}

// Dropped counts the items that never reached each destination.
func (x *Exporter) Dropped() map[string]int64 {
	dropped := map[string]int64{}
	if x != nil {
		for _, p := range x.pipes() {
			dropped[p.name] = p.dropped.Load()
		}
	}
	return dropped
}

// Close sends what is held, for at most shutdown_timeout.
func (x *Exporter) Close() {
	if x == nil {
		return
	}
	x.mu.Lock()
	if x.sessions != nil {
		for _, s := range x.sessions {
			x.finish(s)
		}
		x.sessions = nil
		for _, p := range x.pipes() {
			close(p.items)
		}
	}
	x.mu.Unlock()
	defer time.AfterFunc(x.table.ShutdownTimeout, x.abort).Stop()
	x.workers.Wait()
	x.abort()
}
