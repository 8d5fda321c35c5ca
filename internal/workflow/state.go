package workflow

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/durable"
	"harness/internal/problem"
	"harness/internal/runner"
)

// stateVersion is the format of a flow run's journal.
const stateVersion = 1

const (
	stateSuffix = ".jsonl"
	idTime      = "20060102-150405-" // what an id begins with
	// keepFinished is how long the journal of a flow that reached its end is kept.
	keepFinished = 30 * 24 * time.Hour
)

// line is the head of a journal, or one fact about the step or hook that At names.
type line struct {
	Version  int                        `json:"schema_version,omitempty"`
	Flags    map[string][]string        `json:"flags,omitempty"`
	Settings map[string]json.RawMessage `json:"settings,omitempty"`
	Agent    Agent                      `json:"agent,omitzero"`

	Finished bool `json:"finished,omitempty"` // alone, and last: the walk reached its end

	At  string      `json:"at,omitempty"`
	Run *api.RunRef `json:"run,omitempty"` // alone, it says that this run has started
	// Denied, alone, is what the step's rules matched before its first run, if any of them is a pattern.
	Denied []string `json:"denied,omitzero"`
	// A void run was cut short. What it spent counts, and its step is tried again under a new key.
	Void bool `json:"void,omitempty"`
	Done bool `json:"done,omitempty"`

	Failed       bool                       `json:"failed,omitempty"`
	Note         string                     `json:"note,omitempty"`
	Code         string                     `json:"code,omitempty"` // of the warning that Note is
	Gives        map[string]json.RawMessage `json:"gives,omitempty"`
	Output       string                     `json:"output,omitempty"`
	Conversation bool                       `json:"conversation,omitempty"` // the run can be continued
	Decision     string                     `json:"decision,omitempty"`
	Cost         *int64                     `json:"cost_microunits,omitempty"`
	CostUnknown  bool                       `json:"cost_unknown,omitempty"`
	DurationMS   int64                      `json:"duration_ms,omitempty"`
}

// State is one flow run's journal, locked. A resume walks the flow again from the top, and takes
// from here the result of whatever has been done.
type State struct {
	ID   string
	path string
	head line

	journal  *runner.Journal[line]
	past     map[string][]line
	finished bool
	unread   int // results that this walk has yet to come to
}

// Create begins a flow run in dir. flags are kept for a resume to start from.
func Create(dir string, settings Settings, agent Agent, flags map[string][]string) (*State, error) {
	fields, err := settings.fields()
	if err != nil {
		return nil, err
	}
	head, err := json.Marshal(line{Version: stateVersion, Flags: flags, Settings: fields, Agent: agent})
	if err != nil {
		return nil, err
	}
	id := time.Now().UTC().Format(idTime) + strings.ToLower(rand.Text()[:6])
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := durable.WriteFile(filepath.Join(dir, id+stateSuffix), append(head, '\n')); err != nil {
		return nil, err
	}
	prune(dir, time.Now().Add(-keepFinished))
	return Open(dir, id)
}

// prune removes the journals of flows that finished before a time. One that paused or was cut short stays for its resume.
func prune(dir string, before time.Time) {
	entries, _ := os.ReadDir(dir) // what is not pruned now is tried again by the next flow
	young := before.UTC().Format(idTime)
	for _, entry := range entries {
		if entry.Name() >= young {
			break
		}
		if info, err := entry.Info(); err != nil || info.ModTime().After(before) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if data, _ := os.ReadFile(path); bytes.HasSuffix(data, []byte("\n{\"finished\":true}\n")) {
			_ = os.Remove(path)
		}
	}
}

// finish notes, once, that nothing is left to resume.
func (s *State) finish() error {
	if s.finished {
		return nil
	}
	return s.journal.Note(line{Finished: true})
}

// Open takes over a flow run. The id "latest" means the one that was last written to.
func Open(dir, id string) (*State, error) {
	if id == "latest" {
		id = latest(dir)
	}
	s := &State{ID: id, path: filepath.Join(dir, id+stateSuffix), past: map[string][]line{}}
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) || strings.Contains(id, "/") {
		return nil, problem.Newf(CodeCannotResume, "there is no flow run %q", id).Fix("use the id that workflow run printed, or latest; the runs are in " + dir)
	}
	journal, lines, err := runner.OpenJournal[line](s.path)
	if err != nil {
		return nil, problem.Newf(CodeCannotResume, "cannot resume %s: %v", id, err)
	}
	if len(lines) == 0 || lines[0].Version != stateVersion {
		journal.Close()
		return nil, problem.Newf(CodeCannotResume, "%s is not a flow run of format version %d", s.path, stateVersion).Fix("resume it with the harness that started it")
	}
	s.journal, s.head, s.finished = journal, lines[0], lines[len(lines)-1].Finished
	for _, l := range lines[1:] {
		if s.past[l.At] = append(s.past[l.At], l); l.Done {
			s.unread++
		}
	}
	return s, nil
}

func latest(dir string) string {
	entries, _ := os.ReadDir(dir) // no directory, no runs
	id, newest := "latest", time.Time{}
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), stateSuffix)
		if info, err := entry.Info(); ok && err == nil && !info.ModTime().Before(newest) {
			id, newest = name, info.ModTime()
		}
	}
	return id
}

// Close lets another process resume the run.
func (s *State) Close() error { return s.journal.Close() }

// Flags are those that the run began with.
func (s *State) Flags() map[string][]string { return s.head.Flags }

// Same refuses settings other than those that the run began with.
func (s *State) Same(settings Settings) error {
	now, err := settings.fields()
	if err != nil {
		return err
	}
	for _, fields := range []map[string]json.RawMessage{now, s.head.Settings} {
		for name := range fields {
			if spelling(now[name]) != spelling(s.head.Settings[name]) {
				return s.changed("its " + strings.ReplaceAll(name, "_", "-") + " setting has changed")
			}
		}
	}
	return nil
}

// spelling is the same for equal values, however an encoder escaped their strings.
func spelling(value jsontext.Value) string {
	value = value.Clone()
	_ = value.Format() // a missing one stays empty
	return string(value)
}

func (s *State) changed(what string) error {
	return problem.Newf(CodeCannotResume, "cannot resume %s: %s", s.ID, what).Fix("put it back as it was, or start a new run")
}

// result finds what a step or hook came to before this resume.
func (s *State) result(at string) (line, bool) {
	if past := s.past[at]; len(past) > 0 && past[len(past)-1].Done {
		return past[len(past)-1], true
	}
	return line{}, false
}
