package api

import "harness/internal/problem"

// Error is how every refusal travels.
type Error = problem.Error

// Error codes are stable: scripts branch on them.
const (
	CodeDaemonDown        = "daemon_not_running"
	CodeDaemonLost        = "daemon_lost"
	CodePermission        = "permission_denied"
	CodeNotPermitted      = "not_permitted"
	CodeBadRequest        = "bad_request"
	CodeVersionMismatch   = "version_mismatch"
	CodeUnknownHarness    = "unknown_harness"
	CodeUnknownProfile    = "unknown_profile"
	CodeUnknownProject    = "unknown_project"
	CodeUnknownRun        = "unknown_run"
	CodeUnknownOp         = "unknown_op"
	CodeReloadFailed      = "reload_failed"
	CodeNoSession         = "no_session"
	CodeNoScreen          = "no_screen"
	CodeDialogOpen        = "dialog_open"
	CodeProjectCollision  = "project_collision"
	CodeInvalidProject    = "invalid_project"
	CodeNotRemovable      = "not_removable"
	CodeNotScheduled      = "not_scheduled"
	CodeNotRunning        = "not_running"
	CodeInvalidEvent      = "invalid_event"
	CodeStartFailed       = "start_failed"
	CodeOverBudget        = "over_budget"
	CodeParked            = "parked"
	CodeDraining          = "draining"
	CodeLedgerUnavailable = "ledger_unavailable"
	CodeDrainTimeout      = "drain_timeout"
)
