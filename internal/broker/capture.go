package broker

import (
	"bytes"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
)

// Capture returns what the screen shows, masked.
func (s *Session) Capture() (api.Capture, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loadScreen(); !s.painted {
		return api.Capture{}, problem.Newf(api.CodeNoScreen, "%s has no screen: it has written nothing to a terminal", s.name).
			Fix("see `harness logs " + s.name + "`")
	}
	cols, rows := s.screen.Size()
	return api.Capture{
		Name: s.name, Text: s.text(), ANSI: s.styled(), Cols: cols, Rows: rows, IdleMS: time.Since(s.lastOutput).Milliseconds(),
	}, nil
}

func (s *Session) text() string {
	if s.screen == nil {
		return ""
	}
	cols, _ := s.screen.Size()
	return s.masker.Screen(s.screen.Text(), cols)
}

// runText is the part of text that the latest run wrote. What an earlier one asked or announced no longer holds.
func (s *Session) runText() string {
	if s.screen == nil {
		return ""
	}
	text := s.text()
	for range s.screen.EarlierRows() {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

func (s *Session) styled() string {
	cols, _ := s.screen.Size()
	return s.masker.Screen(string(s.screen.ANSI()), cols)
}

// Unlogged returns the masked lines that the log does not hold yet.
func (s *Session) Unlogged() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.run == nil {
		return nil
	}
	var lines []string
	for _, l := range s.run.lanes {
		if l.streamed() {
			continue
		}
		text, carry := bytes.Clone(l.lines.text), l.lines.carry
		if l.kind == terminalLane && s.screen != nil {
			s.screen.Pending(func(row []byte, wrapped bool) {
				if text = append(text, row...); !wrapped {
					text = append(text, '\n')
				}
			})
		}
		for line := range bytes.Lines(l.lines.mask(text, &carry)) {
			lines = append(lines, strings.TrimSuffix(string(line), "\n"))
		}
	}
	return lines
}
