package api

import (
	"encoding/json"
	"time"
)

// Operations on the fleet.
var (
	List     = Op[ListRequest, []Harness]{"list", Reads}
	Rows     = Op[RowsRequest, []Row]{"rows", Reads}
	Describe = Op[NameRequest, Harness]{"describe", Reads}
	Start    = Op[LifecycleRequest, Transition]{"start", Changes}
	Stop     = Op[LifecycleRequest, Transition]{"stop", Changes}
	Restart  = Op[LifecycleRequest, Transition]{"restart", Changes}
	// All applies one verb to every harness at once, and reports each as it settles.
	All     = Stream[AllRequest, Progress]{"all", Changes}
	Pause   = Op[NameRequest, Harness]{"pause", Changes}
	Unpause = Op[NameRequest, Harness]{"unpause", Changes}
	Drain   = Op[DrainRequest, []Harness]{"drain", Changes}
	Undrain = Op[DrainRequest, []Harness]{"undrain", Changes}
	// Wait returns once the condition holds. The caller's context is its timeout.
	Wait = Op[WaitRequest, Harness]{"wait", Reads}

	Reload     = Op[None, []Row]{"reload", Changes}
	Plan       = Op[PlanRequest, []Change]{"plan", Reads}
	Profiles   = Op[None, []Profile]{"profiles", Reads}
	UseProfile = Op[NameRequest, []Profile]{"use-profile", Changes}

	Up      = Op[UpRequest, ProjectUp]{"up", Changes}
	Down    = Op[NameRequest, ProjectDown]{"down", Changes}
	Remove  = Op[NameRequest, Removed]{"rm", Changes}
	Scratch = Op[ScratchRequest, Scratchpad]{"run", Changes}
)

// Operations on jobs and their sources.
var (
	Jobs    = Op[None, []Job]{"jobs", Reads}
	Trigger = Op[TriggerRequest, Triggered]{"trigger", Changes}
	// AwaitRun returns the record of one firing. It may be asked again after a daemon restart.
	AwaitRun = Op[AwaitRequest, Run]{"await-run", Reads}
	Sources  = Op[None, []Source]{"triggers", Reads}
	Enqueue  = Op[EnqueueRequest, Enqueued]{"enqueue", Changes}
)

// NameRequest names one harness, profile or project.
type NameRequest struct {
	Name string `json:"name"`
}

// ListRequest says how much of the fleet to list. What reads /proc or a cgroup is opt-in.
type ListRequest struct {
	Project  string   `json:"project,omitempty"`
	Names    []string `json:"names,omitempty"` // unknown ones are left out
	Brief    bool     `json:"brief,omitempty"` // leave out the Definition, which no table shows
	Children bool     `json:"children,omitempty"`
	Usage    bool     `json:"usage,omitempty"`
	Spend    bool     `json:"spend,omitempty"` // give a Budget to harnesses that have no cap too, if they have a cost today
}

// LifecycleRequest is the argument of start, stop and restart.
type LifecycleRequest struct {
	Name       string        `json:"name,omitempty"`
	For        time.Duration `json:"for,omitempty"` // the lease of an out-of-hours start
	OverBudget bool          `json:"over_budget,omitempty"`
	Fresh      bool          `json:"fresh,omitempty"` // begin a new conversation, whatever resume says
	Graceful   bool          `json:"graceful,omitempty"`
	Cap        time.Duration `json:"cap,omitempty"` // of a graceful wait; zero means hours_shutdown_timeout
	// Key makes the request safe to repeat after a daemon restart: a harness whose last verb had it is only waited for.
	Key string `json:"key,omitempty"`
}

// Transition is what a lifecycle verb did.
type Transition struct {
	From     State    `json:"from"`
	Harness  Harness  `json:"harness"`
	Warnings []string `json:"warnings,omitempty"`
}

// Verb names a lifecycle verb.
type Verb string

// The lifecycle verbs.
const (
	VerbStart   Verb = "start"
	VerbStop    Verb = "stop"
	VerbRestart Verb = "restart"
)

// AllRequest applies Verb to every harness.
type AllRequest struct {
	Verb Verb     `json:"verb"`
	Only []string `json:"only,omitempty"` // those that a repeated request still waits for
	LifecycleRequest
}

// Progress is one item of All. The first holds only Names; each later one is a harness that has settled.
type Progress struct {
	Names []string    `json:"names,omitempty"`
	Done  *Transition `json:"done,omitempty"`
	Error *Error      `json:"error,omitempty"` // why Done's verb was refused or failed
}

// DrainRequest names the harnesses to drain or undrain; none means all.
type DrainRequest struct {
	Names   []string      `json:"names,omitempty"`
	Discard bool          `json:"discard,omitempty"` // cancel queued firings
	Wait    bool          `json:"wait,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"` // of Wait; zero means none
}

// WaitRequest holds one condition: For or Text.
type WaitRequest struct {
	Name string `json:"name"`
	For  string `json:"for,omitempty"`  // idle, waiting, running or stopped
	Text string `json:"text,omitempty"` // a regular expression over the screen
}

// PlanRequest names the config file to compare with what runs. Empty means the daemon's own.
type PlanRequest struct {
	File string `json:"file,omitempty"`
}

// Change is one thing that a reload would do.
type Change struct {
	Name   string   `json:"name"`
	Action string   `json:"action"` // add, remove or change
	Effect string   `json:"effect"` // in words: "starts", "restart to apply"
	Keys   []string `json:"keys,omitempty"`
}

// Profile is a named set of harnesses.
type Profile struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Harnesses   []string `json:"harnesses"`
	Autostart   bool     `json:"autostart"`
	Active      bool     `json:"active"`
}

// UpRequest holds the absolute path of a project's harness.toml.
type UpRequest struct {
	File string `json:"file"`
}

// ProjectUp is a project's members after up.
type ProjectUp struct {
	Project   string    `json:"project"`
	Harnesses []Harness `json:"harnesses"`
}

// ProjectDown names the members that down removed.
type ProjectDown struct {
	Project string   `json:"project"`
	Removed []string `json:"removed"`
}

// Removed names what rm removed.
type Removed struct {
	Name    string `json:"name"`
	Project string `json:"project,omitempty"`
}

// ScratchRequest starts a throw-away harness.
type ScratchRequest struct {
	Kind    string   `json:"kind,omitempty"` // empty: the first word picks it
	Words   []string `json:"words,omitempty"`
	Slug    string   `json:"slug,omitempty"`
	Model   string   `json:"model,omitempty"`
	Workdir string   `json:"workdir"` // absolute
	Env     []string `json:"env"`     // the caller's
	Sandbox bool     `json:"sandbox,omitempty"`
	Cols    int      `json:"cols,omitempty"`
	Rows    int      `json:"rows,omitempty"`
}

// Scratchpad is a throw-away harness that has started.
type Scratchpad struct {
	Name    string  `json:"name"`
	Harness Harness `json:"harness"`
}

// TriggerRequest runs a job now, with the contents of an event file if there is one.
type TriggerRequest struct {
	Name       string          `json:"name"`
	Event      json.RawMessage `json:"event,omitempty"`
	OverBudget bool            `json:"over_budget,omitempty"`
}

// Decision is what became of a firing.
type Decision string

// The decisions.
const (
	Started   Decision = "started"
	Queued    Decision = "queued"
	Skipped   Decision = "skipped"
	Undecided Decision = "error"
)

// Triggered is the reply to trigger.
type Triggered struct {
	Name     string   `json:"name"`
	Decision Decision `json:"decision"`
	Run      *Run     `json:"run,omitempty"`
	Firing   int64    `json:"firing,omitempty"` // for AwaitRun
}

// AwaitRequest names a run by its id or, while it is queued and has none, by its firing.
type AwaitRequest struct {
	Name    string `json:"name"`
	RunID   int64  `json:"run_id,omitempty"`
	Firing  int64  `json:"firing,omitempty"`
	Started bool   `json:"started,omitempty"` // return as soon as it has a record, not when it ends
}

// Enqueued says whether the queue had seen the message's id, and so dropped it.
type Enqueued struct {
	Name      string `json:"name"`
	Duplicate bool   `json:"duplicate"`
}

// EnqueueRequest publishes Text on a queue.
type EnqueueRequest struct {
	Name string `json:"name"`
	Text string `json:"text"`
	ID   string `json:"id,omitempty"`
}
