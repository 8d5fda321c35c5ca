package ledger

import "time"

// Trouble is what has gone wrong with writing since the ledger was opened.
type Trouble struct {
	Refused    int       `json:"refused,omitempty"`    // budgeted starts turned down meanwhile
	Failures   int       `json:"failures,omitempty"`   // writes and syncs that failed
	Unrecorded int       `json:"unrecorded,omitempty"` // lines not yet on disk
	LastError  string    `json:"last_error,omitempty"`
	LastAt     time.Time `json:"last_at,omitzero"`
	Gaps       []Gap     `json:"gaps,omitempty"`
}

// Gap is a range of run ids that were given out and have no record.
type Gap struct {
	Harness      string `json:"harness"`
	FirstMissing int64  `json:"first_missing"`
	LastMissing  int64  `json:"last_missing"`
}
