package broker

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/wait"
)

// searchPause keeps a search from rendering the screen for every read of a flood.
const searchPause = 10 * time.Millisecond

// search is one WaitText.
type search struct {
	wake   chan struct{}
	passed []byte // lines logged since it last looked
}

// WaitText returns once the latest run's part of the masked screen matches,
// or a line does that scrolls past meanwhile.
// The pattern is tried on each line, and on the screen as a whole.
func (s *Session) WaitText(ctx context.Context, pattern *regexp.Regexp) error {
	w := &search{wake: make(chan struct{}, 1)}
	s.mu.Lock()
	if s.loadScreen(); s.linesFile != "" { // a piped run has no screen, so its last lines stand in
		w.passed = bytes.Clone(s.tail)
	}
	s.searches = append(s.searches, w)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.searches = slices.DeleteFunc(s.searches, func(other *search) bool { return other == w })
	}()
	for passed := []byte(nil); ; {
		s.mu.Lock()
		shown, closed := []byte(s.runText()), s.closed
		passed, w.passed = w.passed, passed[:0] // two buffers take turns, so a flood makes no garbage
		s.mu.Unlock()
		if pattern.Match(shown) || anyLineMatches(pattern, shown) || anyLineMatches(pattern, passed) {
			return nil
		}
		if closed {
			return problem.Newf(api.CodeNotRunning, "%s was removed, or the daemon stopped", s.name)
		}
		if !wait.Sleep(ctx, searchPause) {
			return ctx.Err()
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func anyLineMatches(pattern *regexp.Regexp, text []byte) bool {
	for line := range bytes.Lines(text) {
		if pattern.Match(bytes.TrimSuffix(line, []byte("\n"))) {
			return true
		}
	}
	return false
}

// searchLines copies text, because matching it here would slow the guest. A search that falls far
// behind a flood misses lines.
func (s *Session) searchLines(text []byte) {
	const maxBehind = 4 << 20
	for _, w := range s.searches {
		if len(w.passed)+len(text) > maxBehind {
			w.passed = w.passed[:0]
		}
		if len(w.passed)+len(text) > max(cap(w.passed), maxBehind/16) {
			w.passed = slices.Grow(w.passed, maxBehind-len(w.passed))
		}
		w.passed = append(w.passed, text...)
	}
	s.wakeSearches()
}

func (s *Session) wakeSearches() {
	for _, w := range s.searches {
		nudge(w.wake)
	}
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
