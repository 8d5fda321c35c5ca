package api

import (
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

// RunsPage holds records, newest first.
type RunsPage struct {
	Name      string `json:"name,omitempty"`
	Runs      []Run  `json:"runs"`
	OldestSeq int64  `json:"oldest_seq,omitempty"`
}

// StatsRequest groups the runs since a time by harness, day or model.
type StatsRequest struct {
	Since time.Time `json:"since,omitzero"`
	By    string    `json:"by,omitempty"`
}

// StatsRow sums up one group.
type StatsRow struct {
	Key  string `json:"key"`
	Runs int    `json:"runs"`
}

// LogsRequest asks for a harness's output or activity. Following one Run ends when the run does.
type LogsRequest struct {
	Name             string    `json:"name"`
	Run              int64     `json:"run,omitempty"`
	Lines            int       `json:"lines,omitempty"`
	Raw              bool      `json:"raw,omitempty"`
	Since            time.Time `json:"since,omitzero"`
	Grep             string    `json:"grep,omitempty"`
	IncludeAmbiguous bool      `json:"include_ambiguous,omitempty"`
}

// LogsReply is a log's tail or the activity view; when following, what is new.
type LogsReply struct {
	Name string `json:"name"`
	Text string `json:"text"`
}
