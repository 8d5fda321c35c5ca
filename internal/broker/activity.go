package broker

import (
	"bytes"
	"cmp"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/screen"
)

const (
	defaultWaitingAfter = 30 * time.Second
	// restAfter is the silence after which a run gives back its spare memory.
	restAfter   = time.Second
	maxLastLine = 256
	maxTail     = 2 << 10
)

// Watch says what to tell the session's owner.
type Watch struct {
	WaitingAfter time.Duration // of silence before a prompt counts as waiting; 0 is 30 s
	OnStatus     func(screen.Status)
	OnChange     func() // waiting began or ended
}

// Info is a session at a glance. All text is masked.
type Info struct {
	Idle       time.Duration // since the last output, or the start of the run
	Waiting    bool
	WaitingFor string // the kind of prompt
	Question   string // its row
	Cols, Rows int    // 0 with no screen
	Viewers    []api.AttachSession
	LastLine   string
	Status     screen.Status
}

// activity follows a run's silences. Output only notes the time; the one timer finds out what that
// means when it fires, and is not armed again once there is nothing left to learn.
type activity struct {
	watch      Watch
	lastOutput time.Time
	timer      *time.Timer
	soon       bool // the timer fires within restAfter
	waitingFor string
	question   string
	lastLine   []byte
	tail       []byte
}

// Watch replaces the callbacks. A run's current status is announced again.
func (s *Session) Watch(w Watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watch = w
	if s.run.terminal() != nil && s.painted {
		s.wakeIn(0)
		if status := s.screen.Status(); status.State != "" {
			s.announce(status)
		}
	}
}

// Info renders nothing.
func (s *Session) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := Info{
		Waiting: s.waitingFor != "", WaitingFor: s.waitingFor, Question: s.question,
		Viewers: s.describeViewers(), LastLine: strings.ToValidUTF8(string(s.lastLine), ""),
	}
	if !s.lastOutput.IsZero() {
		info.Idle = time.Since(s.lastOutput)
	}
	if s.screen != nil || s.run.terminal() != nil {
		info.Cols, info.Rows = s.size()
	}
	if s.screen != nil && s.run.terminal() != nil {
		info.Status = s.maskStatus(s.screen.Status())
	}
	return info
}

func (s *Session) maskStatus(status screen.Status) screen.Status {
	if status.Message != "" {
		status.Message = s.masker.String(logs.Clean(status.Message))
	}
	return status
}

func (s *Session) announce(status screen.Status) {
	if onStatus := s.watch.OnStatus; onStatus != nil {
		status = s.maskStatus(status)
		s.call(func() { onStatus(status) })
	}
}

// Tail is the last 2 KiB that the latest run logged, masked.
func (s *Session) Tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.ToValidUTF8(string(s.tail), "")
}

func (s *Session) heard(now time.Time) {
	s.lastOutput = now
	if !s.soon {
		s.wakeIn(min(restAfter, s.waitingAfter()))
		s.setWaiting("", "")
	}
	s.wakeSearches()
}

// rest stops following a run.
func (s *Session) rest() {
	if s.timer != nil {
		s.timer.Stop()
	}
	s.soon = false
	s.setWaiting("", "")
}

func (s *Session) waitingAfter() time.Duration {
	return cmp.Or(s.watch.WaitingAfter, defaultWaitingAfter)
}

func (s *Session) wakeIn(d time.Duration) {
	if s.soon = d <= restAfter; s.timer == nil {
		s.timer = time.AfterFunc(d, s.wake)
	} else {
		s.timer.Reset(d)
	}
	// While waiting is set, output has to take the slow path, which ends it.
	s.soon = s.soon && s.waitingFor == ""
}

func (s *Session) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.soon = false; s.run == nil {
		return
	}
	idle := time.Since(s.lastOutput)
	next := restAfter - idle
	if next <= 0 {
		for _, l := range s.run.lanes {
			if l.flush(); l.tape.bulky() {
				l.checkpoint()
				l.tape.shrink()
			}
		}
	}
	if s.run.terminal() != nil {
		text := s.runText()
		s.noteLastLine([]byte(text))
		label, row := screen.Waiting(text)
		if wait := s.waitingAfter() - idle; label != "" && wait > 0 {
			if label, row = "", ""; next <= 0 || wait < next {
				next = wait
			}
		}
		s.setWaiting(label, row)
	}
	if next > 0 {
		s.wakeIn(next)
	}
}

func (s *Session) setWaiting(label, row string) {
	changed := label != s.waitingFor
	s.waitingFor, s.question = label, row
	if changed && s.watch.OnChange != nil {
		s.call(s.watch.OnChange)
	}
}

func (s *Session) noteLastLine(text []byte) {
	if text = bytes.TrimSpace(text); len(text) > 0 {
		line := bytes.TrimSpace(lastLine(text))
		s.lastLine = append(s.lastLine[:0], line[:min(len(line), maxLastLine)]...)
	}
}

// lastLine looks for a long one from the front, which is many times faster for each byte.
func lastLine(text []byte) []byte {
	end := text[max(len(text)-maxLastLine, 0):]
	if _, line, found := bytes.CutLast(end, []byte("\n")); found {
		return line
	}
	for i := 0; i >= 0; text = text[i+1:] {
		i = bytes.IndexByte(text, '\n')
	}
	return text
}
