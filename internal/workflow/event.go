package workflow

import "harness/internal/api"

// Event is one thing that happened in a walk. Which fields are set depends on its kind; a pointer is
// for a field whose zero is worth saying.
type Event struct {
	Kind string `json:"kind"`
	Flow string `json:"flow,omitempty"`
	ID   string `json:"id,omitempty"` // of the flow run, or of a session
	Path string `json:"path,omitempty"`
	Run  string `json:"run,omitempty"` // NAME:ID

	Steps   int      `json:"steps,omitempty"`
	Layers  int      `json:"layers,omitempty"`
	Nodes   []string `json:"nodes,omitempty"`
	State   string   `json:"state,omitempty"`
	Moment  string   `json:"moment,omitempty"`
	Attempt int      `json:"attempt,omitempty"`
	Of      int      `json:"of,omitempty"`

	Failed    *bool    `json:"failed,omitempty"`
	Note      string   `json:"note,omitempty"`
	Because   string   `json:"because,omitempty"`
	Missing   []string `json:"missing,omitempty"`
	Gave      []string `json:"gave,omitempty"`
	Attempts  int      `json:"attempts,omitempty"`
	Exhausted *bool    `json:"exhausted,omitempty"`
	Cost      *int64   `json:"cost_microunits,omitempty"`

	Point    string `json:"point,omitempty"`
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Code     string `json:"code,omitempty"`
	Message  string `json:"message,omitempty"`

	Event    *api.RunEvent `json:"event,omitempty"`
	Replayed bool          `json:"replayed,omitempty"` // it happened before this resume
}

// The kinds of event.
const (
	FlowStarted       = "flow-started"
	GroupEntered      = "group-entered"
	LayerReady        = "layer-ready"
	StepStarted       = "step-started"
	StepEvent         = "step-event"
	StepFinished      = "step-finished"
	NodeSkipped       = "node-skipped"
	HandoffIncomplete = "handoff-incomplete"
	HookRan           = "hook-ran"
	TransitionRefused = "transition-refused"
	GroupRepeating    = "group-repeating"
	GroupLeft         = "group-left"
	Session           = "session"
	Warning           = "warning"
	FlowFinished      = "flow-finished"
	FlowPaused        = "flow-paused"
)

// Ending is the last line of a walk that was not cut short. Its counts are of steps, over all attempts.
type Ending struct {
	Kind     string `json:"kind"`
	Flow     string `json:"flow"`
	ID       string `json:"id"`
	Path     string `json:"path,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Ran      *int   `json:"ran,omitempty"`
	Reached  int    `json:"reached,omitempty"`
	Failed   int    `json:"failed"`
	Skipped  int    `json:"skipped"`
	Retreats int    `json:"retreats"`
	Clean    *bool  `json:"clean,omitempty"`
	Cost     *int64 `json:"cost_microunits,omitempty"` // nil if that of any step is unknown
}

// Reporter shows a walk.
type Reporter interface {
	Event(Event)
	End(Ending) error
}
