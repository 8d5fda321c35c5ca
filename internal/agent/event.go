package agent

import (
	"time"

	"harness/ledger"
)

// Event is one thing an agent did, whichever agent it is. Its text is masked and bounded.
type Event struct {
	ID        string    `json:"id"` // stable across reads and daemon restarts
	Seq       int64     `json:"seq,omitempty"`
	Time      time.Time `json:"time"`
	Kind      Kind      `json:"kind"`
	Action    Action    `json:"action"`
	Tool      string    `json:"tool,omitempty"`
	Target    string    `json:"target,omitempty"`  // the file, command or pattern of a tool call
	Summary   string    `json:"summary,omitempty"` // one line
	Session   string    `json:"session,omitempty"`
	Error     bool      `json:"error,omitempty"`
	Excerpt   string    `json:"error_excerpt,omitempty"`
	Ambiguous bool      `json:"ambiguous,omitempty"` // the session may be another agent's
	Claimants []string  `json:"claimants,omitempty"` // on the KindSession event of an ambiguous session

	Text       string         `json:"text,omitempty"`       // a message, a tool's output, or the answer
	CallID     string         `json:"call_id,omitempty"`    // pairs a tool call with its result
	Input      string         `json:"input,omitempty"`      // a tool call's arguments: JSON, unless it was cut
	Structured string         `json:"structured,omitempty"` // of an ActionResult, as in Result
	Class      ErrorClass     `json:"class,omitempty"`      // of an ActionError
	Subagent   bool           `json:"subagent,omitempty"`
	Model      string         `json:"model,omitempty"`
	Tokens     *ledger.Tokens `json:"tokens,omitempty"`   // KindUsage: what this event adds. ActionResult: the run's total
	Cost       *float64       `json:"cost_usd,omitempty"` // likewise
}

// Listed reports whether the event is an entry of the activity view.
// The others are detail for event feeds, metrics and replay.
func (e Event) Listed() bool {
	return e.Kind != KindUsage && (e.Kind != KindToolResult || e.Error)
}

// Kind is the broad type of an Event.
type Kind string

// The kinds of event.
const (
	KindSession    Kind = "session"
	KindTool       Kind = "tool"
	KindToolResult Kind = "tool-result"
	KindMark       Kind = "mark"
	KindUsage      Kind = "usage"
)

// Action says what an Event is within its Kind.
type Action string

// The actions of tool calls and their results.
const (
	ActionRead   Action = "read"
	ActionEdit   Action = "edit"
	ActionExec   Action = "exec"
	ActionSearch Action = "search"
	ActionVerify Action = "verify"
	ActionOther  Action = "other"
)

// The actions of marks.
const (
	ActionUserMessage      Action = "user-message"
	ActionAssistantMessage Action = "assistant-message"
	ActionError            Action = "error"
	ActionDenied           Action = "denied"
	ActionWaiting          Action = "waiting"
	ActionResumed          Action = "resumed" // the question was answered
	ActionTurnEnd          Action = "turn-end"
	ActionResult           Action = "result"
)

// The actions of the remaining kinds.
const (
	ActionSession Action = "session"
	ActionCall    Action = "call"   // KindUsage: one more successful model call
	ActionAdjust  Action = "adjust" // KindUsage: more usage for calls already counted
)

// ErrorClass is the cause of a failed model call.
type ErrorClass string

// The classes of error.
const (
	ErrorQuota      ErrorClass = "quota"
	ErrorAuth       ErrorClass = "auth"
	ErrorContext    ErrorClass = "context"
	ErrorOverloaded ErrorClass = "overloaded"
	ErrorOther      ErrorClass = "other"
)
