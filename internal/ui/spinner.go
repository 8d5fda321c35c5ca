package ui

import (
	"os"
	"sync"
	"time"
)

// Spinner keeps one moving line at the bottom of a terminal while results scroll above it.
// Elsewhere it shows nothing.
type Spinner struct {
	out *Output

	mu    sync.Mutex
	text  string
	frame int
	shown bool
	timer *time.Timer // nil once stopped
}

// The first frame waits too, so that quick work never flickers.
const frameTime = 90 * time.Millisecond

// Spin starts a spinner. The caller stops it.
func (o *Output) Spin(text string) *Spinner {
	s := &Spinner{out: o, text: text}
	if o.Terminal && os.Getenv("TERM") != "dumb" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timer = time.AfterFunc(frameTime, s.advance)
	}
	return s
}

// Set changes the text.
func (s *Spinner) Set(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = text
}

// Above runs print with the spinner out of its way.
func (s *Spinner) Above(print func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	return print()
}

// Stop removes the spinner. It may be called again.
func (s *Spinner) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	s.erase()
}

func (s *Spinner) advance() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer == nil {
		return
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	line := s.out.Theme.Line(Busy.Of(string(frames[s.frame%len(frames)])), Plain.Of(" "+s.text))
	if s.out.Width > 0 {
		line = Truncate(line, s.out.Width-1)
	}
	_ = s.out.Print("\r" + line + "\x1b[K") // decoration: the result's own write reports a failure
	s.frame, s.shown = s.frame+1, true
	s.timer.Reset(frameTime)
}

func (s *Spinner) erase() {
	if s.shown {
		_ = s.out.Print("\r\x1b[K") // as in advance
		s.shown = false
	}
}
