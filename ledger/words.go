package ledger

// Kind says whether a run was expected to end.
type Kind string

// The kinds of run.
const (
	OneShot  Kind = "oneshot"
	Resident Kind = "resident"
)

// CostSource says where a run's cost came from.
type CostSource string

// The sources of a cost.
const (
	CostRecorded CostSource = "recorded" // the agent's own figure
	CostPriced   CostSource = "priced"   // tokens times configured prices
	CostUnknown  CostSource = "unknown"
)

// Trigger is what started a run.
type Trigger string

// The triggers.
const (
	TriggerSchedule  Trigger = "schedule"
	TriggerManual    Trigger = "manual"
	TriggerCatchUp   Trigger = "catch_up"
	TriggerChannel   Trigger = "channel"
	TriggerWebhook   Trigger = "webhook"
	TriggerQueue     Trigger = "queue"
	TriggerAutostart Trigger = "autostart"
	TriggerRestart   Trigger = "restart" // after an exit
	TriggerRelease   Trigger = "release" // a hold ended
	TriggerLease     Trigger = "lease"
	TriggerPrompt    Trigger = "prompt"
	TriggerWorkflow  Trigger = "workflow"
	TriggerSuite     Trigger = "suite"
)

// OnDemand reports whether such a run has a unit of its own, beside whatever else its harness is doing.
func (t Trigger) OnDemand() bool {
	return t == TriggerPrompt || t == TriggerWorkflow || t == TriggerSuite
}

// Triggers lists every trigger.
func Triggers() []Trigger {
	return []Trigger{
		TriggerSchedule, TriggerManual, TriggerCatchUp, TriggerChannel, TriggerWebhook, TriggerQueue,
		TriggerAutostart, TriggerRestart, TriggerRelease, TriggerLease, TriggerPrompt, TriggerWorkflow, TriggerSuite,
	}
}

// Outcome is how a run ended, or Running.
type Outcome string

// The outcomes.
const (
	Running         Outcome = "running"
	Success         Outcome = "success"
	Failed          Outcome = "failed"
	TimedOut        Outcome = "timed_out"
	ModelMismatch   Outcome = "model_mismatch"
	ModelUnattested Outcome = "model_unattested"
	BudgetExceeded  Outcome = "budget_exceeded"
	Stalled         Outcome = "stalled"
	Skipped         Outcome = "skipped"
	Cancelled       Outcome = "cancelled"
	Interrupted     Outcome = "interrupted"
	Missed          Outcome = "missed"
	Replaced        Outcome = "replaced"
	QuotaParked     Outcome = "quota_parked"
)

// Outcomes lists every outcome.
func Outcomes() []Outcome {
	return []Outcome{
		Running, Success, Failed, TimedOut, ModelMismatch, ModelUnattested, BudgetExceeded,
		Stalled, Skipped, Cancelled, Interrupted, Missed, Replaced, QuotaParked,
	}
}

// Failure reports whether the outcome counts toward a failure streak.
// Outcomes that are neither this nor Success carry no verdict.
func (o Outcome) Failure() bool {
	return o == Failed || o == TimedOut || o == ModelMismatch || o == ModelUnattested || o == BudgetExceeded
}

// Values of Run.Reason. A BudgetExceeded run has the name of its cap.
const (
	ReasonSpawn              = "spawn"
	ReasonPreRunFailed       = "pre_run_failed"
	ReasonPostRunFailed      = "post_run_failed"
	ReasonOverlap            = "overlap"
	ReasonStopping           = "stopping"
	ReasonOutsideHours       = "outside_hours"
	ReasonTemplateUnresolved = "template_unresolved"
	ReasonQuotaParked        = "quota_parked"
	ReasonBudget             = "budget"
	ReasonConcurrency        = "concurrency"
	ReasonModelHold          = "model_hold"
	ReasonOperator           = "operator"
	ReasonHours              = "hours"
	ReasonReload             = "reload"
	ReasonDraining           = "draining"
	ReasonShutdown           = "shutdown"
	ReasonDaemonCrash        = "daemon_crash"
	ReasonOutOfMemory        = "out_of_memory"
	ReasonAgentError         = "agent_error"
	ReasonDenied             = "denied"
	ReasonLoginExpired       = "login_expired"
	ReasonResume             = "resume"
	ReasonLoop               = "loop"
)
