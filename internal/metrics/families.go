package metrics

import "github.com/prometheus/client_golang/prometheus"

const prefix = "harness_"

// merge is how the values of several harnesses become one under the label __other__.
type merge int

const (
	sum merge = iota
	highest
	lowest
)

// family is one metric. A name that ends in _total is a counter, any other a gauge.
type family struct {
	name   string
	labels string // separated by spaces
	help   string
	merge  merge
}

// The families of a harness, whose first label is always "harness".
var (
	state            = &family{name: "harness_state", labels: "state", help: "1 for the state that the harness is in."}
	restarts         = &family{name: "restarts_total", help: "Restarts after an exit."}
	failures         = &family{name: "consecutive_failures", help: "Failures since the last success.", merge: highest}
	nextRun          = &family{name: "scheduled_next_run_timestamp", help: "Next scheduled run, in Unix seconds.", merge: lowest}
	transitions      = &family{name: "state_transitions_total", labels: "to", help: "Changes of state."}
	modelCalls       = &family{name: "model_calls_total", labels: "outcome", help: "Tool calls that the model made (success), and model calls that failed (error)."}
	modelErrors      = &family{name: "model_call_errors_total", labels: "class", help: "Failed model calls, by cause."}
	unclassified     = &family{name: "model_call_errors_unclassified_total", help: "Failed model calls of no known cause."}
	lastCall         = &family{name: "last_successful_call_timestamp", help: "Last successful call, in Unix seconds.", merge: highest}
	sessionsStarted  = &family{name: "sessions_started_total", help: "Agent sessions begun."}
	sessionActive    = &family{name: "session_active", help: "1 if the agent did something in the last 10 minutes."}
	waiting          = &family{name: "waiting", help: "1 while the agent waits for a person."}
	programCalls     = &family{name: "agent_program_calls_total", labels: "program outcome", help: "Commands that the agent ran."}
	scheduledRuns    = &family{name: "scheduled_runs_total", labels: "outcome", help: "Verdicts of scheduled runs."}
	runs             = &family{name: "runs_total", labels: "kind outcome", help: "Finished run records."}
	runDuration      = &family{name: "run_duration_seconds", labels: "kind", help: "How long runs took."}
	runTokens        = &family{name: "run_tokens_total", labels: "type", help: "Tokens of finished runs."}
	runCost          = &family{name: "run_cost_usd_total", labels: "source", help: "Cost of finished runs, in US dollars."}
	renderFailures   = &family{name: "template_render_failures_total", labels: "reason", help: "Starts that a template prevented."}
	untrustedRenders = &family{name: "template_untrusted_renders_total", help: "Prompts that quoted untrusted text."}
	admissions       = &family{name: "admission_decisions_total", labels: "decision reason", help: "Runs admitted and skipped."}
	queued           = &family{name: "firings_queued", help: "Firings that wait for a run to end."}
	runsToday        = &family{name: "budget_runs_today", help: "Runs in this budget day."}
	runsLimit        = &family{name: "budget_runs_limit", help: "The value of max_runs_per_day."}
	costToday        = &family{name: "budget_cost_today_usd", help: "Cost in this budget day."}
	costLimit        = &family{name: "budget_cost_limit_usd", help: "The value of daily_cost_usd."}
	parked           = &family{name: "quota_parked", help: "1 while a usage limit holds the harness."}
	parkedUntil      = &family{name: "quota_parked_until_timestamp", help: "End of the park, in Unix seconds.", merge: highest}
	cpu              = &family{name: "cpu_seconds_total", help: "CPU time of all the harness's processes."}
	memory           = &family{name: "memory_bytes", help: "Memory of all the harness's processes."}
)

// The families of the daemon.
var (
	sourceUp          = &family{name: "trigger_source_up", labels: "source kind", help: "1 while the source is listening or connected."}
	sourceEvents      = &family{name: "trigger_events_total", labels: "source outcome", help: "Events, by what became of them."}
	sourceLastEvent   = &family{name: "trigger_last_event_timestamp", labels: "source", help: "When the source last fired, in Unix seconds."}
	sourceReconnects  = &family{name: "trigger_reconnects_total", labels: "source", help: "Connections made again after a loss."}
	notifyDeliveries  = &family{name: "notify_deliveries_total", labels: "event result", help: "Notices, by what became of them."}
	collectionErrors  = &family{name: "metrics_collection_errors_total", labels: "collector", help: "Series that a scrape had to leave out."}
	overflowed        = &family{name: "metrics_harnesses_overflowed", help: "Harnesses that share the label __other__."}
	feedDropped       = &family{name: "run_feed_dropped_total", labels: "subscriber", help: "Daemon events that a slow subscriber lost."}
	ledgerBytes       = &family{name: "ledger_bytes", help: "Size of the run ledger."}
	ledgerErrors      = &family{name: "ledger_append_errors_total", help: "Failed writes to the run ledger."}
	daemonCostToday   = &family{name: "budget_daemon_cost_today_usd", help: "Cost of all harnesses in this budget day."}
	runsInFlight      = &family{name: "runs_in_flight", help: "Job runs in progress."}
	concurrencyLimit  = &family{name: "runs_concurrency_limit", help: "The value of max_concurrent."}
	observerDropped   = &family{name: "observer_events_dropped_total", labels: "subscriber", help: "Agent events that a slow subscriber lost."}
	observerDelivered = &family{name: "observer_events_delivered_total", help: "Agent events read."}
	observerAmbiguous = &family{name: "observer_items_ambiguous_total", help: "Agent events that several harnesses might own."}
	observerUnowned   = &family{name: "observer_items_unattributed_total", help: "Agent events read that no harness owns: none, as a session is read only for a run."}
	observerParse     = &family{name: "observer_parse_errors_total", labels: "adapter", help: "Agent records that could not be parsed."}
	observerContested = &family{name: "observer_sessions_contested", help: "Agent sessions that several harnesses might own."}
	observerLastScan  = &family{name: "observer_last_scan_timestamp", help: "Last read of an agent session, in Unix seconds."}
	observerErrors    = &family{name: "observer_scan_errors_total", help: "Failed reads of agent sessions."}
	observerSessions  = &family{name: "observer_sessions", help: "Agent sessions being followed."}
)

var durationBuckets = [...]float64{1, 10, 30, 60, 300, 900, 1800, 3600, 10800, 43200, 86400}

func (f *family) desc(labels []string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+f.name, f.help, labels, nil)
}
