package agent

import (
	"maps"
	"slices"
	"time"

	"harness/ledger"
)

// Activity is what an agent is doing.
type Activity string

// The activities. Without evidence an agent is Unknown, never Idle.
const (
	Unknown Activity = "unknown"
	Working Activity = "working"
	Idle    Activity = "idle"
	Waiting Activity = "waiting"
)

// State is all that is known about one run. It is a copy: nothing in it changes later.
type State struct {
	Activity    Activity  `json:"activity"`
	Question    string    `json:"question,omitempty"`     // while Waiting
	Action      string    `json:"action,omitempty"`       // the tool call in progress
	Attributed  bool      `json:"attributed,omitempty"`   // a stream, a session or status reports are tied to this run
	TurnMarkers bool      `json:"turn_markers,omitempty"` // the end of a turn would be seen
	TurnEnded   bool      `json:"turn_ended,omitempty"`   // no turn is open and no subagent is active
	LastEvent   time.Time `json:"last_event,omitzero"`
	LastCall    time.Time `json:"last_call,omitzero"` // the last successful model or tool call
	Session     string    `json:"session,omitempty"`  // the conversation to resume

	Usage    Usage    `json:"usage"`
	Unpriced []string `json:"unpriced,omitempty"` // models that served calls of which no cost will be known
	Result   *Result  `json:"result,omitempty"`   // one-shots only

	Limit        *Limit `json:"limit,omitempty"`         // cleared by a successful call
	LoginExpired bool   `json:"login_expired,omitempty"` // likewise
	ResumeFailed bool   `json:"resume_failed,omitempty"` // the agent does not know the session it was asked to resume

	Repeats      int    `json:"repeats,omitempty"` // identical tool calls in a row, with no prompt between
	RepeatedTool string `json:"repeated_tool,omitempty"`

	ContextFailures int       `json:"context_failures,omitempty"` // turns in a row that failed on context size
	ContextSince    time.Time `json:"context_since,omitzero"`     // the first of them

	Mismatch *ledger.Mismatch `json:"mismatch,omitempty"` // the first call that broke the model pin
	Attested bool             `json:"attested,omitempty"` // a served model was seen and checked against the pin

	Excluded []Excluded `json:"excluded,omitempty"`
}

// Result is how a one-shot said it ended, which its exit code may not tell.
type Result struct {
	At         time.Time `json:"at"`
	Error      bool      `json:"error,omitempty"`
	Reason     string    `json:"reason,omitempty"`  // ReasonMaxTurns, ReasonMaxCost, or an ErrorClass
	Message    string    `json:"message,omitempty"` // the error in words
	Answer     string    `json:"answer,omitempty"`
	Structured string    `json:"structured,omitempty"` // JSON that meets Input.OutputSchema
	Denied     []string  `json:"denied,omitempty"`     // tools that the agent was refused
}

// The caps that an agent enforces itself.
const (
	ReasonMaxTurns = "max_turns"
	ReasonMaxCost  = "max_cost_usd"
)

// Limit is the latest quota error.
type Limit struct {
	At    time.Time `json:"at"`
	Until time.Time `json:"until,omitzero"` // zero if the agent named no usable reset time
	Rule  string    `json:"rule"`           // which phrase or field showed it; never the error's text
	Since time.Time `json:"since,omitzero"` // the first of those that Count covers
	Count int       `json:"count"`          // quota errors in the 10 minutes up to At, with no success between
}

// Excluded is a session that several harnesses might own, so it counts for none.
type Excluded struct {
	Session   string    `json:"session"`
	StartedAt time.Time `json:"started_at"`
	Claimants []string  `json:"claimants"`
}

// Usage is what one run consumed. Nil means unknown, which is not zero.
type Usage struct {
	Tokens     *ledger.Tokens    `json:"tokens,omitempty"`
	Cost       *float64          `json:"cost_usd,omitempty"`
	CostSource ledger.CostSource `json:"cost_source,omitempty"`
	Models     []ledger.Model    `json:"models,omitempty"` // most output first
	Calls      int               `json:"calls,omitempty"`
	Errors     map[string]int    `json:"errors,omitempty"`
	Complete   bool              `json:"complete,omitempty"`
	Sessions   []ledger.Session  `json:"sessions,omitempty"`
}

// Billable is the count that max_tokens caps: input, output and cache writes.
func (u Usage) Billable() int64 {
	if u.Tokens == nil {
		return 0
	}
	return u.Tokens.Input + u.Tokens.Output + u.Tokens.CacheWrite
}

// Apply writes the usage into a run's record. A run of which nothing was seen is left alone.
func (u Usage) Apply(run *ledger.Run) {
	if u.Tokens == nil && u.Cost == nil && len(u.Sessions) == 0 && len(u.Errors) == 0 {
		return
	}
	run.Tokens, run.Cost, run.CostSource = u.Tokens, u.Cost, u.CostSource
	run.Models, run.Sessions = slices.Clone(u.Models), slices.Clone(u.Sessions)
	run.ModelCalls, run.Errors, run.UsageComplete = u.Calls, maps.Clone(u.Errors), &u.Complete
	if len(u.Models) > 0 {
		run.Model = u.Models[0].Model
	}
}
