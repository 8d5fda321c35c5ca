package broker

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/paths"
	"harness/internal/screen"
)

var noHooks screen.Hooks

// The size of a screen that nobody has attached to.
const (
	defaultCols = 80
	defaultRows = 24
)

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
