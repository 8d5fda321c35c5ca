package agent

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"harness/internal/config"
	"harness/internal/logs"
	"harness/internal/redact"
	"harness/ledger"
)

// Bounds on the text that is kept.
const (
	maxSummaryBytes = 240
	maxOutputBytes  = 4 << 10 // a tool's arguments or output, and an error
	maxMessageBytes = 32 << 10
	maxAnswerBytes  = 1 << 20
	maxListed       = 64 // sessions, denied tools, open calls and the like
)

// rules are the settings under which a run's records are judged.
type rules struct {
	kind   config.Kind
	mask   *redact.Masker
	prices map[string]config.Price
	pin    *config.ModelPin
	zone   *time.Location
	since  time.Time // older records belong to earlier runs
	model  string    // as configured, for an agent that does not name it
	prior  Usage
	resume bool // the run continues a session whose totals the agent repeats
}

// fold is what a run's records add up to. It does no I/O, and is saved whole in a checkpoint.
type fold struct {
	Facts State `json:"facts"` // all but the fields that state derives

	Turn      Activity          `json:"turn,omitempty"`     // according to the stream or transcript
	Declared  Activity          `json:"declared,omitempty"` // according to the agent's status file
	Asked     string            `json:"asked,omitempty"`    // the question that goes with it
	Reports   map[string]report `json:"reports,omitempty"`  // OSC 7501, by scope
	Subagents []string          `json:"subagents,omitempty"`
	Open      []openCall        `json:"open,omitempty"`
	Waited    bool              `json:"waited,omitempty"`

	Answer      string      `json:"answer,omitempty"` // the latest message
	Denied      []string    `json:"denied,omitempty"`
	LastTool    uint64      `json:"last_tool,omitempty"` // a hash of its name and arguments
	LastFailure ErrorClass  `json:"last_failure,omitempty"`
	LastError   string      `json:"last_error,omitempty"`
	QuotaErrors []time.Time `json:"quota_errors,omitempty"`

	Tallies   tallies `json:"tallies"`
	Published Usage   `json:"published"` // the sum of the usage events so far

	rules  *rules
	events []Event
}

type openCall struct {
	ID     string `json:"id"`
	Tool   string `json:"tool"`
	Action Action `json:"action"`
	Target string `json:"target,omitempty"`
}

func (f *fold) state() State {
	s := f.Facts
	s.Usage, s.Unpriced = f.Tallies.usage(f.rules.prices)
	s.Usage.Errors, s.Usage.Sessions = maps.Clone(f.Facts.Usage.Errors), slices.Clone(f.Facts.Usage.Sessions)
	s.Excluded = slices.Clone(s.Excluded)
	s.Activity, s.Question = f.activity()
	s.TurnEnded = s.Activity == Idle
	if len(f.Reports) > 0 || f.Declared != "" {
		s.Attributed, s.TurnMarkers = true, true
	}
	if n := len(f.Open); n > 0 && !s.TurnEnded {
		s.Action = strings.TrimSpace(f.Open[n-1].Tool + " " + f.Open[n-1].Target)
	}
	if len(f.Subagents) > 0 {
		s.Result = nil // another will follow when they are done
	}
	return s
}

// activity believes the agent's own reports first, then its status file, then its records.
func (f *fold) activity() (Activity, string) {
	activity := cmp.Or(f.Reports[""].Activity, f.Declared, f.Turn, Unknown)
	if f.Facts.Result != nil {
		activity = Idle
	}
	if len(f.Subagents) > 0 && activity != Waiting {
		activity = Working
	}
	question := f.Asked
	for _, scope := range slices.Sorted(maps.Keys(f.Reports)) {
		switch report := f.Reports[scope]; {
		case report.Activity == Waiting:
			return Waiting, report.Question
		case report.Activity == Working && activity != Waiting:
			activity = Working
		}
	}
	if activity != Waiting {
		question = ""
	}
	return activity, question
}

// clean masks text and then cuts it, so that no cut leaves the head of a secret.
func (f *fold) clean(text string, limit int) string {
	return cut(f.rules.mask.String(logs.Clean(cut(text, limit+maxOutputBytes))), limit)
}

func (f *fold) line(text string) string {
	if text == "" {
		return ""
	}
	return cut(oneLine(f.clean(text, 2*maxSummaryBytes)), maxSummaryBytes)
}

// noteSession makes id the conversation to resume, and reports whether the run has not had it before.
func (f *fold) noteSession(id string) bool {
	if f.Facts.Session != "" {
		f.Subagents, f.Open, f.Turn, f.Facts.Repeats = nil, nil, "", 0
	}
	f.Facts.Session = strings.Clone(id)
	sessions := &f.Facts.Usage.Sessions
	if slices.ContainsFunc(*sessions, func(s ledger.Session) bool { return s.ID == id }) {
		return false
	}
	*sessions = keepLast(append(*sessions, ledger.Session{ID: f.Facts.Session, Adapter: string(f.rules.kind)}), maxListed)
	return true
}

// cleanJSON is clean for JSON, which stays JSON unless it is cut.
func (f *fold) cleanJSON(text string, limit int) string {
	if len(text) > limit {
		return f.clean(text, limit)
	}
	return string(f.rules.mask.AppendJSON(nil, []byte(text), new(redact.Carry)))
}
