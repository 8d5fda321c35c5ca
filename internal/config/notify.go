package config

import (
	"slices"
	"time"
)

// Notify is the [notify] table.
type Notify struct {
	Command  []string      `json:"command" is:"required,filled" doc:"The program, by absolute path, and its arguments. It gets each notice as JSON on stdin."`
	Events   []NotifyEvent `json:"events" is:"filled" default:"failed flapping loop_stopped session_rotated stalled health parked intent_lost recovered waiting login_expired over_budget" enum:"failed flapping loop_stopped session_rotated stalled health parked intent_lost recovered waiting login_expired over_budget run_failed run_started run_finished" doc:"What to send."`
	Timeout  time.Duration `json:"timeout" default:"15s" min:"1s" max:"5m" doc:"How long the program may run."`
	Cooldown time.Duration `json:"cooldown" default:"15m" min:"0" max:"24h" doc:"The least time between two notices of one event for one harness."`
}

// NotifyEvent is something that [notify] can report.
type NotifyEvent string

// The notify events. Those of runs are sent only when listed, and test always is.
const (
	NotifyFailed         NotifyEvent = "failed"
	NotifyFlapping       NotifyEvent = "flapping"
	NotifyLoopStopped    NotifyEvent = "loop_stopped"
	NotifySessionRotated NotifyEvent = "session_rotated"
	NotifyStalled        NotifyEvent = "stalled"
	NotifyHealth         NotifyEvent = "health"
	NotifyParked         NotifyEvent = "parked"
	NotifyIntentLost     NotifyEvent = "intent_lost"
	NotifyRecovered      NotifyEvent = "recovered"
	NotifyWaiting        NotifyEvent = "waiting"
	NotifyLoginExpired   NotifyEvent = "login_expired"
	NotifyOverBudget     NotifyEvent = "over_budget"
	NotifyRunFailed      NotifyEvent = "run_failed"
	NotifyRunStarted     NotifyEvent = "run_started"
	NotifyRunFinished    NotifyEvent = "run_finished"
	NotifyTest           NotifyEvent = "test"
)

// Wants reports whether the event is to be sent. A nil Notify wants none.
func (n *Notify) Wants(event NotifyEvent) bool {
	return n != nil && (event == NotifyTest || slices.Contains(n.Events, event))
}
