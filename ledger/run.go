package ledger

import "time"

// Run is one record: a job run, a refused firing, or the life of a resident's process.
// It holds no prompt, output, payload, environment or secret.
type Run struct {
	Harness string  `json:"harness,omitempty"`
	ID      int64   `json:"run_id"`
	Seq     int64   `json:"seq,omitempty"` // of its first ledger line
	Kind    Kind    `json:"kind,omitempty"`
	Agent   string  `json:"agent,omitempty"` // the kind of agent CLI, if it ran one
	Workdir string  `json:"workdir,omitempty"`
	Trigger Trigger `json:"trigger"`
	Source  string  `json:"source,omitempty"`
	EventID string  `json:"event_id,omitempty"`
	TodoID  string  `json:"todo_id,omitempty"`
	Attempt int     `json:"attempt,omitempty"`
	Firing  int64   `json:"firing,omitempty"` // sequence number in the trigger spool
	Parent  string  `json:"parent,omitempty"` // NAME:ID of the run it continues

	Outcome     Outcome   `json:"outcome"`
	Reason      string    `json:"reason,omitempty"`
	Detail      string    `json:"detail,omitempty"` // the cause in words
	MissingPath string    `json:"missing_path,omitempty"`
	StartedAt   time.Time `json:"started_at"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	DurationMS  int64     `json:"duration_ms,omitempty"`
	ExitCode    *int      `json:"exit_code,omitempty"` // nil if no process was reaped; -1 for a signal
	Signal      string    `json:"signal,omitempty"`
	DrainEnd    string    `json:"drain_end,omitempty"` // what ended a graceful close
	Denied      []string  `json:"denied,omitempty"`    // tools the agent was refused

	// The schedule windows that the record stands for.
	Window      time.Time `json:"window,omitzero"`
	FirstWindow time.Time `json:"first_window,omitzero"`
	Windows     int       `json:"windows,omitempty"`
	Coalesced   int       `json:"coalesced,omitempty"`

	Log       string `json:"log,omitempty"`
	HasLog    bool   `json:"has_log,omitempty"`    // derived when read, never stored
	LogPruned bool   `json:"log_pruned,omitempty"` // likewise

	CPUMS           int64 `json:"cpu_ms,omitempty"`
	MemoryPeakBytes int64 `json:"memory_peak_bytes,omitempty"`

	Model         string         `json:"model,omitempty"`
	Models        []Model        `json:"models,omitempty"`
	Tokens        *Tokens        `json:"tokens,omitempty"`
	Cost          *float64       `json:"cost_usd,omitempty"` // nil is unknown, which is not free
	CostSource    CostSource     `json:"cost_source,omitempty"`
	ModelCalls    int            `json:"model_calls,omitempty"`
	Errors        map[string]int `json:"errors,omitempty"` // class -> count
	UsageComplete *bool          `json:"usage_complete,omitempty"`
	Sessions      []Session      `json:"sessions,omitempty"`
	TraceURL      string         `json:"trace_url,omitempty"` // derived when read

	Override  bool      `json:"override,omitempty"` // admitted over budget
	Sandboxed bool      `json:"sandboxed,omitempty"`
	Imported  bool      `json:"imported,omitempty"`
	Mismatch  *Mismatch `json:"mismatch,omitempty"`
}

// Open reports whether the run has yet to end.
func (r Run) Open() bool { return r.Outcome == Running }

// Ran reports whether the record stands for an attempt to run, not for a skip or a miss.
func (r Run) Ran() bool { return r.Outcome != Skipped && r.Outcome != Missed }

// KnownCost is the cost in dollars, unless nobody could tell.
func (r Run) KnownCost() (usd float64, known bool) {
	if r.Cost == nil || r.CostSource == CostUnknown {
		return 0, false
	}
	return *r.Cost, true
}

// MainModel is the served model with the most output tokens, or else Model.
func (r Run) MainModel() string {
	name, most := r.Model, int64(-1)
	for _, m := range r.Models {
		if m.OutputTokens > most {
			name, most = m.Model, m.OutputTokens
		}
	}
	return name
}

// Duration is how long the run took, or zero if that is not known.
func (r Run) Duration() time.Duration { return time.Duration(r.DurationMS) * time.Millisecond }

// Tokens counts a run's tokens by how they are billed.
type Tokens struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
}

// Total is the sum of all four counts.
func (t Tokens) Total() int64 { return t.Input + t.Output + t.CacheRead + t.CacheWrite }

// Plus returns the sum of t and u.
func (t Tokens) Plus(u Tokens) Tokens {
	return Tokens{t.Input + u.Input, t.Output + u.Output, t.CacheRead + u.CacheRead, t.CacheWrite + u.CacheWrite}
}

// Model is one model that served a run.
type Model struct {
	Model        string `json:"model"`
	Provider     string `json:"provider,omitempty"`
	OutputTokens int64  `json:"output_tokens,omitempty"`
}

// Session is one agent session within a run.
type Session struct {
	ID      string `json:"id"`
	Adapter string `json:"adapter,omitempty"`
	TraceID string `json:"trace_id,omitempty"`
}

// Mismatch is the first call that broke a model pin.
type Mismatch struct {
	Kind           string    `json:"kind"` // "model" or "provider"
	ServedModel    string    `json:"served_model,omitempty"`
	ServedProvider string    `json:"served_provider,omitempty"`
	At             time.Time `json:"at"`
}
