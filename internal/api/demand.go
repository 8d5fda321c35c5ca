package api

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"harness/internal/problem"
	"harness/ledger"
)

// Operations on runs that are asked for now. All but StartRun take any run, and may be asked again after a daemon restart.
var (
	// StartRun waits for a place under max_concurrent, and returns the run's record once it is admitted.
	// A program that cannot be started is a failed run, not an error.
	StartRun = Op[RunRequest, StartedRun]{"start-run", Changes}
	// PreviewRun says what StartRun would execute, and refuses what it would refuse before admission.
	PreviewRun = Op[RunRequest, RunPreview]{"preview-run", Reads}
	// AwaitResult returns once the run has ended.
	AwaitResult = Op[RunRef, RunResult]{"await-result", Reads}
	// ShowRun is AwaitResult without the wait.
	ShowRun = Op[RunRef, RunResult]{"show-run", Reads}
	// RunEvents sends a run's events from a position, and ends after the terminal one.
	RunEvents = Stream[RunEventsRequest, RunEvent]{"run-events", Reads}
	// CancelRun ends a run, if it is live, and returns once it has ended.
	CancelRun = Op[RunRef, RunResult]{"cancel-run", Changes}
)

// Codes of these operations.
const (
	CodeNotContinuable = "not_continuable"
	CodeStillRunning   = "still_running"
	CodeContinued      = "already_continued"
	CodeBusy           = "busy"
	CodeRunPruned      = "run_pruned"
)

// RunRef names one run.
type RunRef struct {
	Name string `json:"name"`
	ID   int64  `json:"run_id"`
}

// RefOf names the run of a record.
func RefOf(run Run) RunRef { return RunRef{run.Harness, run.ID} }

func (r RunRef) String() string { return r.Name + ":" + strconv.FormatInt(r.ID, 10) }

// ParseRunRef reads NAME:ID.
func ParseRunRef(text string) (RunRef, error) {
	name, number, _ := strings.CutLast(text, ":") // a name may hold one too
	id, err := strconv.ParseInt(number, 10, 64)
	if err != nil || id < 1 || name == "" {
		return RunRef{}, problem.Newf(CodeBadRequest, "%q does not name a run", text).Fix("write NAME:ID, such as review:12; harness runs lists them")
	}
	return RunRef{name, id}, nil
}

// MaxPromptBytes bounds a prompt, a system prompt and an output schema, each.
const MaxPromptBytes = 4 << 20

// RunRequest asks for one run of an agent (Text) or of a plain command (Argv).
//
// With Harness, the run is that harness as it is configured, and is recorded, budgeted and parked
// under its name. A command takes only its environment, workdir, limits and sandbox. With no harness
// the run has Env, and is recorded under the name of its trigger. A cap on turns, cost or
// tokens can only tighten a harness's own.
type RunRequest struct {
	Text    string   `json:"text,omitempty"`
	Argv    []string `json:"argv,omitempty"` // no shell, no templates
	Harness string   `json:"harness,omitempty"`
	Kind    string   `json:"kind,omitempty"` // an agent or an adapter. By default the first agent on Env's PATH

	Model        string        `json:"model,omitempty"`
	Workdir      string        `json:"workdir,omitempty"` // absolute
	SystemPrompt string        `json:"system_prompt,omitempty"`
	OutputSchema string        `json:"output_schema,omitempty"` // a JSON Schema
	MaxTurns     int           `json:"max_turns,omitempty"`
	MaxCostUSD   float64       `json:"max_cost_usd,omitempty"`
	MaxTokens    int64         `json:"max_tokens,omitempty"`
	Timeout      time.Duration `json:"timeout,omitempty"`     // zero is the harness's, or an hour
	AutoAccept   bool          `json:"auto_accept,omitempty"` // skip the agent's permission prompts
	OverBudget   bool          `json:"over_budget,omitempty"` // start although a daily cap is spent
	Sandbox      *RunSandbox   `json:"sandbox,omitempty"`

	Env      []string          `json:"env,omitempty"`       // the caller's; unused with a harness, and kept only in the runtime directory, while the run is live
	ExtraEnv map[string]string `json:"extra_env,omitempty"` // set with or without a harness, below its env_file

	// Continue is an ended run whose conversation this one joins. Its harness, kind, workdir, model,
	// system prompt and sandbox stand in for those left empty. If the conversation has gone on since, so
	// does this run, from the newest; while that one is live the answer is CodeStillRunning.
	Continue *RunRef `json:"continue,omitempty"`
	// Rerun is a run whose stored request is made again. Only Env, OverBudget, Trigger and Key are then read.
	Rerun *RunRef `json:"rerun,omitempty"`

	Trigger ledger.Trigger `json:"trigger,omitempty"` // prompt (the default), workflow or suite
	// Key makes the request safe to repeat: for as long as the run's files are kept, the same key gives
	// the same run, whoever died in between. A refusal does not use it up.
	Key string `json:"key,omitempty"`
}

// RunSandbox boxes a run in, or adds to its harness's box. Paths are absolute, and the deepest one decides.
type RunSandbox struct {
	Write           []string `json:"write,omitempty"`
	Read            []string `json:"read,omitempty"` // visible and read-only
	Hide            []string `json:"hide,omitempty"`
	ReadOnlyWorkdir bool     `json:"read_only_workdir,omitempty"`
}

// StartedRun is the reply to StartRun.
type StartedRun struct {
	Run      Run  `json:"run"`
	Existing bool `json:"existing,omitempty"` // an earlier request with this Key started it
}

// RunPreview is what a request would execute.
type RunPreview struct {
	Harness    string   `json:"harness"`
	Kind       string   `json:"kind"`
	Argv       []string `json:"argv"`
	Stdin      string   `json:"stdin,omitempty"`
	Workdir    string   `json:"workdir"`
	Model      string   `json:"model,omitempty"`
	TimeoutMS  int64    `json:"timeout_ms,omitempty"`
	MaxTurns   int      `json:"max_turns,omitempty"`
	MaxCostUSD float64  `json:"max_cost_usd,omitempty"`
	MaxTokens  int64    `json:"max_tokens,omitempty"`
	Sandbox    bool     `json:"sandbox"`
}

// RunResult is a run with what it was asked and what it gave. All its text is masked.
type RunResult struct {
	Run        Run             `json:"run"`
	Prompt     string          `json:"prompt,omitempty"`
	Argv       []string        `json:"argv,omitempty"`
	Answer     string          `json:"answer,omitempty"`
	Structured json.RawMessage `json:"structured_output,omitempty"` // the answer, if it meets the OutputSchema
	// SchemaError says why a run with an OutputSchema has no Structured.
	SchemaError string `json:"schema_error,omitempty"`
	Output      string `json:"output,omitempty"`       // the end of a command's stdout and stderr, up to MaxOutputTail
	Pruned      bool   `json:"files_pruned,omitempty"` // only its record is left
}

// MaxOutputTail bounds RunResult.Output.
const MaxOutputTail = 64 << 10

// Blocked reports whether the agent ended by itself after it was refused a tool.
func (r RunResult) Blocked() bool {
	return len(r.Run.Denied) > 0 && (r.Run.Outcome == ledger.Success || r.Run.Reason == ledger.ReasonDenied)
}

// RunEventsRequest asks for the events whose Seq is From or more.
type RunEventsRequest struct {
	RunRef
	From int64 `json:"from,omitempty"`
}

// RunEventType names a RunEvent.
type RunEventType string

// The types. RunStarted is first, and exactly one of the last three is last.
// Whatever else an agent reports has a type that starts with "agent.".
const (
	RunStarted        RunEventType = "run.started"
	AssistantMessage  RunEventType = "assistant.message"
	ToolCallStarted   RunEventType = "tool.call.started"
	ToolCallCompleted RunEventType = "tool.call.completed"
	ToolDenied        RunEventType = "tool.denied"
	UsageDelta        RunEventType = "usage.delta"
	AgentSession      RunEventType = "agent.session"
	AgentError        RunEventType = "agent.error" // a model call failed; the agent may try again
	RunCompleted      RunEventType = "run.completed"
	RunFailed         RunEventType = "run.failed"
	RunCancelled      RunEventType = "run.cancelled"
)

// Terminal reports whether an event of this type is a run's last.
func (t RunEventType) Terminal() bool {
	return t == RunCompleted || t == RunFailed || t == RunCancelled
}

// RunEvent is one thing that happened in a run. Seq counts from 0, and is the same on every reading.
type RunEvent struct {
	Seq     int64        `json:"seq"`
	Run     string       `json:"run"` // NAME:ID
	Type    RunEventType `json:"type"`
	Time    time.Time    `json:"timestamp"`
	Text    string       `json:"text,omitempty"` // one line of progress, safe for a terminal; empty if not worth showing
	Payload RunPayload   `json:"payload"`
}

// RunPayload is an event's detail. Which fields are set depends on its type.
type RunPayload struct {
	Step int `json:"step"` // model calls so far

	Prompt      string `json:"prompt,omitempty"`
	PreviousRun string `json:"previous_run_id,omitempty"`
	Content     string `json:"content,omitempty"`
	CallID      string `json:"call_id,omitempty"`
	Tool        string `json:"tool,omitempty"`
	Arguments   string `json:"arguments,omitempty"`
	Output      string `json:"output,omitempty"`
	Error       string `json:"error,omitempty"`
	Reason      string `json:"reason,omitempty"`
	DurationMS  *int64 `json:"duration_ms,omitempty"`

	Model             string     `json:"model,omitempty"`
	TurnUsage         *TurnUsage `json:"turn_usage,omitempty"`
	CumulativeUsage   *TurnUsage `json:"cumulative_usage,omitempty"`
	TurnCostUSD       *float64   `json:"turn_cost_usd,omitempty"`
	CumulativeCostUSD *float64   `json:"cumulative_cost_usd,omitempty"`
	CostStatus        string     `json:"cost_status,omitempty"`

	Outcome     ledger.Outcome `json:"outcome,omitempty"`
	Denied      []string       `json:"denied,omitempty"`
	UsageTotals *UsageTotals   `json:"usage_totals,omitempty"`
	CostTotals  *CostTotals    `json:"cost_totals,omitempty"`
}

// TurnUsage counts tokens. Prompt tokens include those read from and written to the cache.
type TurnUsage struct {
	PromptTokens     int64 `json:"prompt_tokens"`
	CompletionTokens int64 `json:"completion_tokens"`
	TotalTokens      int64 `json:"total_tokens"`
	CacheReadTokens  int64 `json:"cache_read_tokens,omitempty"`
	CacheWriteTokens int64 `json:"cache_write_tokens,omitempty"`
}

// UsageTotals is a run's tokens.
type UsageTotals struct {
	PromptTokens     int64 `json:"prompt_tokens_total"`
	CompletionTokens int64 `json:"completion_tokens_total"`
	TotalTokens      int64 `json:"total_tokens"`
	LastTurnTokens   int64 `json:"last_turn_tokens"`
}

// CostTotals is a run's cost. Unless Status is "available", the figures mean nothing.
type CostTotals struct {
	TotalUSD    float64 `json:"cost_usd_total"`
	LastTurnUSD float64 `json:"last_turn_cost_usd"`
	Status      string  `json:"cost_status"` // available, unpriced_model, provider_unreported or pending
}
