package reconcile

import (
	"cmp"
	"time"

	"harness/internal/agent"
	"harness/ledger"
)

const (
	settleTime = 10 * time.Second // of silence after a turn, before the turn counts as over
	quietTime  = 2 * time.Minute  // of silence from an agent that marks no turns
)

// What ended a graceful close, as the ledger's drain_end.
const (
	closedByTurn        = "turn_ended"
	closedByQuiet       = "quiet"
	closedByCap         = "deadline"
	closedByExit        = "exited"
	closedByStop        = "cut_short"
	closedByUnavailable = "unavailable"
)

// order is a decision to end a run. Every stop, whoever asks, is one of these.
type order struct {
	Outcome  ledger.Outcome `json:"outcome,omitempty"` // empty: what the agent's own result says
	Reason   string         `json:"reason,omitempty"`
	Detail   string         `json:"detail,omitempty"`
	Deadline time.Time      `json:"deadline,omitzero"` // set while it waits for the turn to end
	Hold     bool           `json:"hold,omitempty"`    // it lapses if the hold ends first
	Respawn  bool           `json:"respawn,omitempty"`
	Rotate   bool           `json:"rotate,omitempty"` // archive the agent's sessions afterwards
}

// lostOrder ends a run whose process has gone with nobody seeing how.
func lostOrder() *order {
	return &order{Outcome: ledger.Interrupted, Reason: ledger.ReasonDaemonCrash, Detail: "it is gone, and its exit is unknown"}
}

func (o *order) verdict() verdict { return verdict{o.Outcome, o.Reason, o.Detail} }

func (o *order) immediate() bool { return o != nil && o.Deadline.IsZero() }

func (o *order) graceful() bool { return o != nil && !o.Deadline.IsZero() }

// end orders the member's run to stop. The first order that takes effect names the outcome,
// and no later one moves a deadline further off.
func (m *member) end(o order) {
	r := m.Run
	if r == nil || r.Stage == stageDone || r.Stop.immediate() {
		return
	}
	switch {
	case r.Stop.graceful() && o.graceful():
		o.Deadline = earliest(o.Deadline, r.Stop.Deadline)
	case r.Stop.graceful():
		r.Record.DrainEnd = closedByStop
	case o.graceful():
		m.note("closing (" + cmp.Or(o.Detail, o.Reason) + "): waiting for the turn to end, until " + o.Deadline.Local().Format(time.TimeOnly))
	}
	r.Stop = &o
}

// closeEnds says when a graceful close stops waiting, as things stand, and why.
func closeEnds(deadline time.Time, seen agent.State) (time.Time, string) {
	at, why := deadline, closedByCap
	switch {
	case !seen.Attributed:
		return time.Time{}, closedByUnavailable
	case !seen.TurnMarkers:
		at, why = seen.LastEvent.Add(quietTime), closedByQuiet
	case seen.TurnEnded:
		at, why = seen.LastEvent.Add(settleTime), closedByTurn
	}
	if deadline.Before(at) {
		return deadline, closedByCap
	}
	return at, why
}

// reviewClose turns a graceful order into an immediate one when its wait is over.
func (m *member) reviewClose(now time.Time) {
	r := m.Run
	if !r.Stop.graceful() {
		return
	}
	seen := m.seen
	seen.LastEvent = latest(seen.LastEvent, m.sentAt) // it may not have taken up what it was sent yet
	at, why := closeEnds(r.Stop.Deadline, seen)
	if m.program() == nil || m.Paused {
		at, why = time.Time{}, closedByUnavailable
	}
	if !m.reached(at, now) {
		return
	}
	r.Stop.Deadline, r.Record.DrainEnd = time.Time{}, why
	m.note(map[string]string{
		closedByTurn:        "the turn has ended; stopping",
		closedByQuiet:       "the agent has been quiet for 2m; stopping",
		closedByCap:         "the graceful close reached its deadline; stopping",
		closedByUnavailable: "graceful close unavailable: no turn state is known for this harness; stopping at once",
	}[why])
}
