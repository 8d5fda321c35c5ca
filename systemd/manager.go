// Package systemd is the only code that speaks D-Bus, sd_notify or the journal's protocol.
// It knows nothing of harnesses.
package systemd

import (
	"context"
	"errors"
	"time"
)

// Manager runs units. Every method is safe for concurrent use.
type Manager interface {
	// Name is "systemd" or "embedded".
	Name() string
	// Define loads a service and pins it, so that it can be started again after a stop.
	// It replaces the definition of a unit that is down. To one that is up it applies the limits,
	// and returns ErrBusy if anything else differs.
	Define(ctx context.Context, s Service) error
	// Start queues the job and does not wait for READY.
	Start(ctx context.Context, unit string) error
	// Run defines and starts a service that is unloaded when it ends. While the same definition
	// is loaded it is Start; another gives ErrBusy.
	Run(ctx context.Context, s Service) error
	// Stop returns when the unit is inactive with no process left. An unknown unit is no error.
	Stop(ctx context.Context, unit string) error
	// Remove stops and unloads a service or a timer. An unknown unit is no error, and a service that
	// no Manager defined is left alone.
	Remove(ctx context.Context, unit string) error
	// Status describes a service. An unknown unit is inactive and not Loaded.
	Status(ctx context.Context, unit string) (Status, error)
	// List returns the loaded units whose names match a shell pattern.
	List(ctx context.Context, patterns ...string) ([]Listed, error)
	// SetLimits changes a live service or slice. Nice is not among what it changes.
	SetLimits(ctx context.Context, unit string, l Limits) error
	Freeze(ctx context.Context, unit string) error
	Thaw(ctx context.Context, unit string) error
	// SetTimer arms a timer, or replaces it, so that it next elapses at t.At.
	SetTimer(ctx context.Context, t Timer) error
	// NextElapse is zero for a timer that is unknown or will not elapse again.
	NextElapse(ctx context.Context, timer string) (time.Time, error)
	// Enforceable returns a problem that names the limit or sandbox this host cannot enforce.
	Enforceable(ctx context.Context, s Service) error
	// ShuttingDown reports a logout or a reboot in progress, which stop units without anyone asking.
	ShuttingDown(ctx context.Context) bool
	// Watch sets the function that hears of a unit that may have gone down or be stopping, anyone's included,
	// or "" when news may have been missed. Calls come one at a time and may use the manager.
	Watch(cue func(unit string))
	// WatchExits sets the function that hears of an Exit as ExecStopPost starts. It may miss one, and never hears
	// of a death by a signal or of a unit that has a job.
	WatchExits(hear func(Exit))
	Close() error
}

// What a Manager's errors may wrap.
var (
	ErrUnknownUnit = errors.New("no such unit")
	ErrBusy        = errors.New("the unit is up under another definition")
	ErrSuperseded  = errors.New("another job took the place of this one")
)

// Codes of the problems that this package reports.
const (
	CodeNoManager     = "no_user_manager"
	CodeUnitTaken     = "unit_taken"
	CodeUnenforceable = "unenforceable"
)

// State is a unit's ActiveState.
type State string

// The states that our units pass through.
const (
	Inactive     State = "inactive"
	Activating   State = "activating" // before READY, and between automatic restarts
	Active       State = "active"
	Deactivating State = "deactivating"
	Failed       State = "failed"
)

// SubStopPost is the Sub of a service whose ExecStopPost runs.
const SubStopPost = "stop-post"

// Down reports that the unit has no process and will not restart by itself.
func (s State) Down() bool { return s == Inactive || s == Failed }

// Job is what the manager has been asked to do with a unit and has not finished.
type Job string

// A restart job turns into a start job once the unit is down.
const (
	NoJob      Job = ""
	JobStart   Job = "start"
	JobStop    Job = "stop"
	JobRestart Job = "restart"
)

// Status is the manager's view of one service.
type Status struct {
	Loaded       bool
	Active       State
	Sub          string
	MainPID      int
	InvocationID string
	Job          Job
	Result       string // once it is down: "success", "exit-code", "signal", "timeout" ...
	ExitCode     int    // and of its last main process, or the number of the signal that ended it
	Stopped      bool   // it is down, and was on its way there before its main process ended
	Cgroup       string // below the cgroup root; empty when there is none
	Fingerprint  string
}

// Exit is the end of a service that ended by itself, and has no process of its program left.
type Exit struct {
	Unit string
	PID  int // of its main process
	Code int
	CPU  time.Duration // from a manager with no cgroups
}

// Listed is one row of List.
type Listed struct {
	Name        string
	Active      State
	Job         Job
	Fingerprint string // empty for a unit that no Manager defined
}
