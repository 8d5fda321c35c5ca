package broker

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"harness/internal/logs"
	"harness/internal/redact"
	"harness/internal/screen"
)

// Session is one harness's screen, logs and viewers. It spans its runs.
type Session struct {
	broker  *Broker
	name    string
	owner   string // of a transient session, which has no log
	unit    atomic.Pointer[string]
	input   atomic.Pointer[input] // of the live terminal; typing never waits for mu
	sending chan struct{}         // held for one Send
	calls   queue[func()]

	// mu guards the rest, and all of a run but its input. Nothing waits for a guest or a viewer under it.
	mu        sync.Mutex
	closed    bool
	run       *liveRun
	screen    *screen.Screen // nil until needed
	painted   bool           // the screen has had output
	secrets   []string       // of every run whose output may still be on the screen
	masker    *redact.Masker
	log       logs.Writer
	troubled  bool
	budget    budget
	viewers   []*viewer
	viewerID  int
	linesFile string // after a piped run begins, viewers get lines, and late ones start from this file
	searches  []*search
	activity
}

// Live reports whether a run has begun and not ended.
func (s *Session) Live() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run != nil
}

// Note writes a lifecycle line to the harness's log and the journal.
func (s *Session) Note(text string) { s.NoteRun("", text) }

// NoteRun is Note, and writes the line to a run's own log too.
func (s *Session) NoteRun(runLog, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush()
	now := time.Now()
	text = s.masker.String(logs.Clean(text))
	targets := s.ownLog()
	if s.run != nil && s.run.RunLog == runLog && runLog != "" {
		targets = append(targets, &s.run.log)
	} else if runLog != "" {
		w := &logs.Writer{Path: runLog}
		defer w.Close()
		targets = append(targets, w)
	}
	line := logs.Note(now, text)
	var failed error
	for _, w := range targets {
		_, err := w.Prepare(now)
		if err != nil {
			w.Lose(len(line))
		} else {
			err = w.Write(line, now)
		}
		failed = cmp.Or(failed, err)
	}
	s.report(failed)
	s.journalNote(text)
	if s.run == nil {
		s.log.Close()
	}
}

// CreateRunLog makes a run's log ahead of its first line, which reports any failure.
func (s *Session) CreateRunLog(runLog string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := logs.Writer{Path: runLog}
	defer w.Close()
	_, _ = w.Prepare(time.Now())
}

func (s *Session) ownLog() []*logs.Writer {
	if s.owner != "" {
		return nil
	}
	return []*logs.Writer{&s.log}
}

// harness is the name that users know the session by.
func (s *Session) harness() string { return cmp.Or(s.owner, s.name) }

// flush writes the whole lines that the run's lanes hold.
func (s *Session) flush() {
	if s.run != nil {
		for _, l := range s.run.lanes {
			l.flush()
		}
	}
}

// report announces a change between writable and unwritable logs.
func (s *Session) report(err error) {
	if s.troubled == (err != nil) {
		return
	}
	s.troubled = err != nil
	s.call(func() {
		if err != nil {
			s.broker.Log.Error("output is not being logged", "harness", s.name, "error", err)
		}
		if s.broker.OnTrouble != nil {
			s.broker.OnTrouble(s.name, err)
		}
	})
}

// call runs f after the callbacks before it. If a guest floods a slow listener, the oldest are dropped.
func (s *Session) call(f func()) { s.calls.put(f, 1024, func(f func()) { f() }) }

// addSecrets adds a run's secrets to those that are masked.
func (s *Session) addSecrets(secrets []string) {
	const earlier = 64
	if !slices.ContainsFunc(secrets, func(secret string) bool { return !slices.Contains(s.secrets, secret) }) {
		return
	}
	kept := slices.DeleteFunc(s.secrets, func(secret string) bool { return slices.Contains(secrets, secret) })
	s.secrets = slices.Concat(kept[max(len(kept)-earlier, 0):], secrets)
	s.masker = redact.New(s.secrets)
}

// shut retires the session, leaving any run in the fd store. Viewers are told reason, if there is one.
func (s *Session) shut(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush()
	if l := s.run.terminal(); l != nil && s.screen != nil {
		l.checkpointWith(lastLines(s.history(), maxHandedHistory))
	}
	s.closed = true
	s.detach()
	s.report(nil) // no later write will
	for _, v := range s.viewers {
		v.dismiss(reason)
	}
	s.wakeSearches()
}
