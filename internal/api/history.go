package api

import (
	"math"
	"time"

	"harness/ledger"
)

// Run is one ledger record.
type Run = ledger.Run

// LedgerTrouble counts what the ledger could not write.
type LedgerTrouble = ledger.Trouble

// Operations on what has happened. A client can also answer them from the files when no daemon runs.
var (
	Runs       = Op[RunsRequest, RunsPage]{"runs", Reads}
	Stats      = Op[StatsRequest, []StatsRow]{"stats", Reads}
	Logs       = Op[LogsRequest, LogsReply]{"logs", Reads}
	FollowLogs = Stream[LogsRequest, LogsReply]{"follow-logs", Reads}
)

// RunsRequest filters the ledger.
type RunsRequest struct {
	Names     []string  `json:"names,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	Until     time.Time `json:"until,omitzero"`
	Outcomes  []string  `json:"outcomes,omitempty"`
	Triggers  []string  `json:"triggers,omitempty"`
	Search    string    `json:"search,omitempty"`
	Limit     int       `json:"limit,omitempty"`
	BeforeSeq int64     `json:"before_seq,omitempty"`
}

// MaxRuns is the most records in one RunsPage.
const MaxRuns = 1000

// OneHistory reports whether r asks for one harness's history, with no filter.
func (r RunsRequest) OneHistory() bool {
	return len(r.Names) == 1 && r.Since.IsZero() && r.Until.IsZero() && len(r.Outcomes)+len(r.Triggers) == 0 && r.Search == ""
}

// RunsPage holds records, newest first.
type RunsPage struct {
	Name      string `json:"name,omitempty"`
	Runs      []Run  `json:"runs"`
	OldestSeq int64  `json:"oldest_seq,omitempty"`
}

// The groupings of a StatsRequest.
const (
	ByHarness = "harness"
	ByDay     = "day"
	ByModel   = "model"
)

// StatsRequest groups the runs since a time, by default those of the last week by harness.
type StatsRequest struct {
	Names []string  `json:"names,omitempty"`
	Since time.Time `json:"since,omitzero"`
	By    string    `json:"by,omitempty"`
}

// StatsRow sums up one group. A figure that is not known is absent, never zero.
type StatsRow struct {
	Key         string         `json:"key"`
	Runs        int            `json:"runs"` // without skips and misses
	Succeeded   int            `json:"succeeded"`
	Failed      int            `json:"failed"`
	Skipped     int            `json:"skipped"`                // firings skipped or missed
	SuccessRate *float64       `json:"success_rate,omitempty"` // 0 to 1, of the runs with a verdict
	P50MS       *int64         `json:"p50_ms,omitempty"`
	P95MS       *int64         `json:"p95_ms,omitempty"`
	Tokens      *ledger.Tokens `json:"tokens,omitempty"`
	Cost        *float64       `json:"cost_usd,omitempty"`
	CostUnknown int            `json:"cost_unknown_runs,omitempty"` // agent runs that Cost leaves out
	Series      []int          `json:"series"`                      // runs begun in each 24th of the period, or each hour of a day
}

// LogsRequest asks for a harness's output or activity. Following one Run ends when the run does.
type LogsRequest struct {
	Name             string    `json:"name"`
	Run              int64     `json:"run,omitempty"`
	Lines            int       `json:"lines,omitempty"` // 0 is DefaultLines
	Raw              bool      `json:"raw,omitempty"`
	Since            time.Time `json:"since,omitzero"`
	Grep             string    `json:"grep,omitempty"`
	IncludeAmbiguous bool      `json:"include_ambiguous,omitempty"`
}

// Values of LogsRequest.Lines.
const (
	DefaultLines = 200
	AllLines     = math.MaxInt32
)

// SourceActivity is the Source of the activity view.
const SourceActivity = "agent-trace"

// LogsReply is a log's tail or the activity view; when following, what is new.
// Text is whole lines, masked and unable to control a terminal.
type LogsReply struct {
	Name    string   `json:"name"`
	Text    string   `json:"text"`
	Notices []string `json:"notices,omitempty"`

	// The activity view. Text is then Entries, rendered.
	Source          string            `json:"source,omitempty"`
	Run             *LogsRun          `json:"run,omitempty"`
	Entries         []LogEntry        `json:"entries,omitempty"`
	Excluded        []ExcludedSession `json:"excluded,omitempty"`
	NoAgentActivity bool              `json:"no_agent_activity,omitempty"`
}

// LogsRun is the newest run in an activity view.
type LogsRun struct {
	ID       int64     `json:"run_id"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end,omitzero"`
	ExitCode *int      `json:"exit_code,omitempty"`
	Adapter  string    `json:"adapter,omitempty"`
	Workdir  string    `json:"workdir,omitempty"`
}

// LogEntry is one thing that an agent or its supervisor did.
type LogEntry struct {
	ID           string    `json:"id"` // stable across reads
	Time         time.Time `json:"time"`
	Kind         string    `json:"kind"`
	Action       string    `json:"action"`
	Tool         string    `json:"tool,omitempty"`
	Target       string    `json:"target,omitempty"`
	Summary      string    `json:"summary,omitempty"`
	Session      string    `json:"session,omitempty"`
	Error        bool      `json:"error,omitempty"`
	ErrorExcerpt string    `json:"error_excerpt,omitempty"`
	Ambiguous    bool      `json:"ambiguous,omitempty"`
	Text         string    `json:"text"` // as printed, without the time; a result has more than one line
}

// ExcludedSession is an agent session that several harnesses might own.
type ExcludedSession struct {
	Session   string    `json:"session"`
	StartedAt time.Time `json:"started_at"`
	Claimants []string  `json:"claimants"`
}
