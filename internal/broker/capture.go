package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/api"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/screen"
)

var noHooks screen.Hooks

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

// needScreen returns the screen: the last run's, or a blank one.
func (s *Session) needScreen() *screen.Screen {
	if s.loadScreen(); s.screen == nil {
		s.setScreen(defaultCols, defaultRows, nil)
	}
	return s.screen
}

func (s *Session) setScreen(cols, rows int, content []byte) {
	s.screen = screen.New(cols, rows, noHooks)
	s.screen.KeepHistory(s.broker.ScrollbackBytes, s.broker.ScrollbackLines)
	_, _ = s.screen.Write(content)
	if l := s.run.terminal(); l != nil {
		l.hook()
	}
}

// size is that of the screen, or of the one that the first output will make.
func (s *Session) size() (cols, rows int) {
	if s.screen == nil {
		return defaultCols, defaultRows
	}
	return s.screen.Size()
}

// history is the rows that scrolled off, each ending in a newline.
func (s *Session) history() (rows []byte) {
	for _, row := range s.screen.History() {
		rows = append(append(rows, row...), '\n')
	}
	return rows
}

// savedScreen is the last screen of a finished run, masked, as the next daemon finds it.
type savedScreen struct {
	Cols, Rows int
	ANSI       string
	LastOutput time.Time
}

func (b *Broker) screenFile(name string) string {
	return filepath.Join(b.Layout.Runtime, "screens", paths.ID(name))
}

func (b *Broker) forgetScreen(name string) { _ = os.Remove(b.screenFile(name)) }

func (s *Session) saveScreen() {
	if !s.painted {
		return
	}
	saved := savedScreen{ANSI: s.styled(), LastOutput: s.lastOutput}
	saved.Cols, saved.Rows = s.screen.Size()
	data, err := json.Marshal(saved)
	path := s.broker.screenFile(s.name)
	// A write cut short is made again by the next daemon, which still finds the tape.
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
		s.broker.Log.Warn("the last screen will not survive a daemon restart", "harness", s.name, "error", err)
	}
}

func (s *Session) loadScreen() {
	if s.screen != nil || s.run.terminal() != nil { // which looked when it began
		return
	}
	var saved savedScreen
	if data, err := os.ReadFile(s.broker.screenFile(s.name)); err != nil || json.Unmarshal(data, &saved) != nil {
		return
	}
	s.setScreen(saved.Cols, saved.Rows, []byte(ansi.ResetModeAutoWrap+saved.ANSI+ansi.SetModeAutoWrap)) // a mask can lengthen a row
	s.screen.Flush()                                                                                    // these rows are in the log already
	s.painted = true
	if s.run == nil {
		s.lastOutput = saved.LastOutput
	}
}
