package api

import "time"

// Job is a harness that a schedule or a source fires.
type Job struct {
	Name                string          `json:"name"`
	Schedule            string          `json:"schedule"`
	Cadence             string          `json:"cadence,omitempty"`
	Description         string          `json:"description,omitempty"`
	State               State           `json:"state"`
	Label               string          `json:"label,omitempty"` // as Harness.Label
	NextRun             time.Time       `json:"next_run,omitzero"`
	Triggers            []TriggerSource `json:"triggers,omitempty"`
	CatchUp             bool            `json:"catch_up,omitempty"`
	TimeoutMS           int64           `json:"timeout_ms"`
	OnOverlap           string          `json:"on_overlap"`
	KeepRuns            int             `json:"keep_runs"`
	Queued              int             `json:"queued,omitempty"`
	Running             *Run            `json:"running,omitempty"`
	LastRun             *Run            `json:"last_run,omitempty"`
	ConsecutiveFailures int             `json:"consecutive_failures"`
}

// Firing is what one event did to one harness.
type Firing struct {
	Harness  string   `json:"harness"`
	Decision Decision `json:"decision"`
	RunID    int64    `json:"run_id,omitempty"`
	Seq      int64    `json:"-"` // in the spool
}

// Source is a webhook, a channel or a queue.
type Source struct {
	Source      string           `json:"source"`
	Kind        string           `json:"kind"`
	State       string           `json:"state"`
	Since       time.Time        `json:"since,omitzero"`
	DownSince   time.Time        `json:"down_since,omitzero"`
	LastEvent   time.Time        `json:"last_event,omitzero"`
	Error       string           `json:"error,omitempty"`
	Harnesses   []string         `json:"harnesses"`
	Counters    map[string]int64 `json:"counters"`
	Reconnects  int64            `json:"reconnects,omitempty"`
	Description string           `json:"description,omitempty"`
	URL         string           `json:"url,omitempty"`
	Headers     []string         `json:"headers,omitempty"`
	Path        string           `json:"path,omitempty"`
	Verify      string           `json:"verify,omitempty"`
	Events      []string         `json:"events,omitempty"`
}
