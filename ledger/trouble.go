package ledger

import (
	"slices"
	"time"
)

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

func (l *Ledger) fail(err error) error {
	l.trouble.Failures++
	l.trouble.LastError, l.trouble.LastAt = err.Error(), l.now().Truncate(time.Second)
	return err
}

// Trouble is nil unless a write or sync has failed since Open.
func (l *Ledger) Trouble() *Trouble {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trouble.LastError == "" && l.trouble.Refused == 0 {
		return nil
	}
	t := l.trouble
	t.Unrecorded, t.Gaps = len(l.backlog), slices.Clone(t.Gaps)
	return &t
}

// Refuse counts, for Trouble, a start that was turned down because it could not be recorded.
func (l *Ledger) Refuse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trouble.Refused++
}

func (t *Trouble) addGap(run runKey) {
	for i, gap := range t.Gaps {
		if gap.Harness == run.harness {
			t.Gaps[i].FirstMissing, t.Gaps[i].LastMissing = min(gap.FirstMissing, run.id), max(gap.LastMissing, run.id)
			return
		}
	}
	t.Gaps = append(t.Gaps, Gap{run.harness, run.id, run.id})
}
