package api

import "time"

// Events is the feed of changes. Its first item is EventSubscribed: a listing taken after that misses nothing.
var Events = Stream[EventsRequest, Event]{"events", Reads}

// EventsRequest filters the feed. Empty lists mean everything.
type EventsRequest struct {
	Names []string    `json:"names,omitempty"`
	Kinds []EventKind `json:"kinds,omitempty"`
}

// EventKind names an event.
type EventKind string

// The kinds.
const (
	EventSubscribed EventKind = "subscribed"
	// EventLagged says that a slow reader lost events, and should list again.
	EventLagged          EventKind = "lagged"
	EventStateChanged    EventKind = "harness_state_changed"
	EventExited          EventKind = "harness_exited"
	EventFlapping        EventKind = "harness_flapping"
	EventHoursChanged    EventKind = "harness_hours_changed"
	EventHoldChanged     EventKind = "harness_hold_changed"
	EventActivityChanged EventKind = "harness_activity_changed"
	// EventUpdated covers the rest of a listing: intent, a pause, a close, health, a new harness.
	EventUpdated         EventKind = "harness_updated"
	EventRemoved         EventKind = "harness_removed"
	EventRunStarted      EventKind = "job_run_started"
	EventRunFinished     EventKind = "job_run_finished"
	EventScheduleChanged EventKind = "job_schedule_changed"
	EventSourceChanged   EventKind = "trigger_source_changed"
	EventAgent           EventKind = "agent_event"
	EventConfigReloaded  EventKind = "config_reloaded"
	EventReloadFailed    EventKind = "config_reload_failed"
	EventProfileChanged  EventKind = "profile_changed"
)

// Event is one change. Which fields are set depends on Kind.
type Event struct {
	Kind          EventKind `json:"kind"`
	At            time.Time `json:"at,omitzero"`
	Name          string    `json:"name,omitempty"`
	From          State     `json:"from,omitempty"`
	To            State     `json:"to,omitempty"`
	Code          int       `json:"code,omitempty"`
	Restarts      int       `json:"restarts,omitempty"`
	NextRetryInMS int64     `json:"next_retry_in_ms,omitempty"`
	InHours       bool      `json:"in_hours,omitempty"`
	HoursNext     time.Time `json:"hours_next,omitzero"`
	HoldReasons   []Hold    `json:"hold_reasons,omitempty"`
	Next          time.Time `json:"next,omitzero"`
	RunID         int64     `json:"run_id,omitempty"`
	Trigger       string    `json:"trigger,omitempty"`
	Source        string    `json:"source,omitempty"`
	Outcome       string    `json:"outcome,omitempty"`
	ExitCode      *int      `json:"exit_code,omitempty"`
	DurationMS    int64     `json:"duration_ms,omitempty"`
	NextRunAt     time.Time `json:"next_run_at,omitzero"`
	SourceKind    string    `json:"source_kind,omitempty"`
	State         string    `json:"state,omitempty"`
	Error         string    `json:"error,omitempty"`
	Profile       string    `json:"profile,omitempty"`
	Activity      string    `json:"activity,omitempty"`
	Text          string    `json:"text,omitempty"` // an agent's event, or its question, as one masked line
}
