package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"
)

const checkpointVersion = 1

// checkpoint is all that a Tracker must remember: how far it has read, and what that added up to.
// The two are saved together, so no record is counted twice or lost.
type checkpoint struct {
	Version  int       `json:"version"`
	RunID    int64     `json:"run_id"`
	Store    string    `json:"store,omitempty"`
	Home     string    `json:"home,omitempty"`
	Zone     string    `json:"zone,omitempty"`
	Searched time.Time `json:"searched,omitzero"`
	Others   []string  `json:"others,omitempty"` // sessions found to be another run's
	Sources  []*source `json:"sources,omitempty"`
	Seq      int64     `json:"seq"`
	Fold     *fold     `json:"fold"`
}

// restore loads the run's checkpoint, and reports whether it has one.
func (t *Tracker) restore() bool {
	data, _ := os.ReadFile(t.target.Checkpoint)
	saved := &t.saved
	found := len(data) > 0 && json.Unmarshal(data, saved) == nil && saved.Version == checkpointVersion && saved.RunID == t.target.RunID &&
		saved.Fold != nil && !slices.Contains(saved.Sources, nil) && t.streamed == (len(saved.Sources) > 0 && saved.Sources[0].Stream)
	if !found {
		*saved = checkpoint{Version: checkpointVersion, RunID: t.target.RunID, Fold: &fold{}}
	}
	saved.Fold.rules = &t.rules
	t.written = recoverActivity(t.target.Activity)
	return found
}

func (t *Tracker) save() {
	if t.target.Checkpoint == "" {
		return
	}
	data, err := json.Marshal(&t.saved)
	if err == nil && string(data) != t.lastSaved {
		if err = replace(t.target.Checkpoint, data); err == nil {
			t.lastSaved = string(data)
		}
	}
	t.trouble("save how far the agent's session has been read", err)
}

// record numbers the new events and appends them to the activity file. That comes before the
// checkpoint, so after a crash between the two some events are found again: they are dropped here.
func (t *Tracker) record() []Event {
	events := t.saved.Fold.events
	t.saved.Fold.events = nil
	for i := range events {
		t.saved.Seq++
		events[i].Seq, events[i].ID = t.saved.Seq, fmt.Sprintf("%d.%d", t.target.RunID, t.saved.Seq)
	}
	events = slices.DeleteFunc(events, func(e Event) bool { return e.Seq <= t.written })
	if len(events) > 0 && t.target.Activity != "" {
		t.trouble("write the activity file", appendActivity(t.target.Activity, events, t.target.KeepAll))
	}
	t.observer.events.Add(int64(len(events)))
	return events
}
