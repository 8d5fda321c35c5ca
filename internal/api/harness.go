package api

import (
	"encoding/json"
	"time"
)

// State is where a harness's process is in its life.
type State string

// The states. Labels such as "armed" and "off-hours" are not states; see Harness.Label.
const (
	Stopped    State = "stopped"
	Starting   State = "starting"
	Running    State = "running"
	Degraded   State = "degraded"
	Restarting State = "restarting"
	Stopping   State = "stopping"
	Failed     State = "failed"
)

// Hold is a reason that keeps a harness down and leaves its intent alone.
type Hold string

// The holds, in the order that admission checks them.
const (
	HoldDrain  Hold = "drain"
	HoldHours  Hold = "hours"
	HoldQuota  Hold = "quota"
	HoldModel  Hold = "model"
	HoldBudget Hold = "budget"
)

// IntentLoopGuard is the LastIntentSource of a harness that was stopped for repeating a tool call.
const IntentLoopGuard = "loop_guard"

// Harness is one supervised program.
type Harness struct {
	Name          string    `json:"name"`
	State         State     `json:"state"`
	Enabled       bool      `json:"enabled"`
	RestartCount  int       `json:"restart_count"`
	LastExitCode  int       `json:"last_exit_code"`
	Flapping      bool      `json:"flapping"`
	PID           int       `json:"pid,omitempty"`
	RunID         int64     `json:"run_id,omitempty"` // of the live run
	NextRetryInMS int64     `json:"next_retry_in_ms,omitempty"`
	ConfigChanged bool      `json:"config_changed,omitempty"`
	LastStarted   time.Time `json:"last_started,omitzero"`
	LastExitAt    time.Time `json:"last_exit_at,omitzero"`
	LastFailure   string    `json:"last_failure,omitempty"` // the cause, in words
	Failures      int       `json:"consecutive_failures,omitempty"`
	Paused        bool      `json:"paused,omitempty"`

	LastIntentSource string `json:"last_intent_source,omitempty"`

	Adapter     string `json:"adapter,omitempty"`
	Agent       string `json:"agent,omitempty"` // the built-in agent that it runs, whatever its adapter is called
	Description string `json:"description,omitempty"`
	Project     string `json:"project,omitempty"`
	Scratch     bool   `json:"scratch,omitempty"`
	InProfile   bool   `json:"in_profile,omitempty"` // a member of the active profile
	Definition

	Schedule           string          `json:"schedule,omitempty"`
	Cadence            string          `json:"cadence,omitempty"` // the schedule in words
	NextRun            time.Time       `json:"next_run,omitzero"`
	ScheduleSuppressed bool            `json:"schedule_suppressed,omitempty"`
	Triggers           []TriggerSource `json:"triggers,omitempty"`
	Queued             int             `json:"queued,omitempty"` // firings that wait

	OperatingHours string    `json:"operating_hours,omitempty"`
	InHours        bool      `json:"in_hours"`
	HoursNext      time.Time `json:"hours_next,omitzero"`
	HoursShutdown  string    `json:"hours_shutdown,omitempty"`
	ClosingUntil   time.Time `json:"closing_until,omitzero"`
	LeaseUntil     time.Time `json:"lease_until,omitzero"`
	HoldReasons    []Hold    `json:"hold_reasons,omitempty"`
	HeldBy         Hold      `json:"held_by,omitempty"` // the reason that ends last
	HeldUntil      time.Time `json:"held_until,omitzero"`
	ParkedUntil    time.Time `json:"parked_until,omitzero"`
	ParkRule       string    `json:"park_rule,omitempty"`
	ParkGroup      string    `json:"park_group,omitempty"`
	Budget         *Budget   `json:"budget,omitempty"`
	Drain          string    `json:"drain,omitempty"` // draining or drained

	Activity             string    `json:"activity,omitempty"` // working, idle, waiting or unknown, while it runs
	Action               string    `json:"action,omitempty"`   // what the agent is doing
	Waiting              bool      `json:"waiting"`
	WaitingFor           string    `json:"waiting_for,omitempty"`
	Question             string    `json:"question,omitempty"`
	IdleMS               int64     `json:"idle_ms,omitempty"`
	LastSuccessfulCallAt time.Time `json:"last_successful_call_at,omitzero"`
	Health               string    `json:"health,omitempty"` // ok or failing
	SessionStalled       bool      `json:"session_stalled,omitempty"`
	SessionRotations     int       `json:"session_rotations,omitempty"`
	Children             []Child   `json:"children,omitempty"`
	Usage                *Usage    `json:"usage,omitempty"`

	// Only describe fills these.
	PackageEnv     []PackageVariable `json:"package_env,omitempty"`
	AttachViewport string            `json:"attach_viewport,omitempty"`
	AttachSessions []AttachSession   `json:"attach_sessions,omitempty"`
	HealthProbes   []HealthProbe     `json:"health_probes,omitempty"`
}

// Definition is the part of a Harness that a brief listing leaves out.
type Definition struct {
	Unit           string    `json:"unit,omitempty"`
	LastIntentAt   time.Time `json:"last_intent_at,omitzero"`
	LastIntentPeer string    `json:"last_intent_peer,omitempty"`

	Backend            string          `json:"backend,omitempty"`
	Workdir            string          `json:"workdir,omitempty"`
	Args               []string        `json:"args,omitempty"`
	Argv               []string        `json:"argv,omitempty"`
	Restart            string          `json:"restart,omitempty"`
	Transcripts        string          `json:"transcripts,omitempty"`
	Prompt             string          `json:"prompt,omitempty"`
	PromptFile         string          `json:"prompt_file,omitempty"`
	PromptTemplate     string          `json:"prompt_template,omitempty"`
	PromptTemplateFile string          `json:"prompt_template_file,omitempty"`
	Model              string          `json:"model,omitempty"`
	ModelPin           json.RawMessage `json:"model_pin,omitempty"`
	AutoAccept         bool            `json:"auto_accept,omitempty"`
	MaxTurns           int             `json:"max_turns,omitempty"`
	Quiet              bool            `json:"quiet,omitempty"`
	SystemPromptFile   string          `json:"system_prompt_file,omitempty"`
	MCPConfig          string          `json:"mcp_config,omitempty"`
	AllowedTools       []string        `json:"allowed_tools,omitempty"`
	Limits             json.RawMessage `json:"limits,omitempty"`
	Sandboxed          bool            `json:"sandboxed,omitempty"`
	Source             string          `json:"source,omitempty"`
	PackageKeys        []string        `json:"package_keys,omitempty"`
}

// IsJob reports whether a schedule or a source fires the harness.
func (h Harness) IsJob() bool { return h.Schedule != "" || len(h.Triggers) > 0 }

// Label is the word that tables show for the state.
func (h Harness) Label() string {
	switch {
	case !h.ClosingUntil.IsZero():
		return "closing"
	case h.Paused:
		return "paused"
	case h.Drain != "" && h.State != Failed:
		return h.Drain
	case h.State != Stopped:
		return string(h.State)
	case h.ScheduleSuppressed:
		return "disarmed"
	case h.HeldBy == HoldHours:
		return "off-hours"
	case h.HeldBy == HoldQuota:
		return "parked"
	case h.HeldBy == HoldModel:
		return "model-hold"
	case h.HeldBy == HoldBudget:
		return "over-budget"
	case h.IsJob():
		return "armed"
	}
	return string(h.State)
}

// TriggerSource is a source that a harness is bound to.
type TriggerSource struct {
	Source string `json:"source"`
	State  string `json:"state,omitempty"`
}

// Budget is what a harness has spent today, beside its caps. A nil cost is unknown.
type Budget struct {
	RunsToday     int      `json:"runs_today,omitempty"`
	MaxRunsPerDay int      `json:"max_runs_per_day,omitempty"`
	CostTodayUSD  *float64 `json:"cost_today_usd,omitempty"`
	DailyCostUSD  float64  `json:"daily_cost_usd,omitempty"`
	CostSource    string   `json:"cost_source,omitempty"`
}

// Child is a direct child of the supervised process.
type Child struct {
	PID       int       `json:"pid"`
	Command   string    `json:"command,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	CPUMS     int64     `json:"cpu_ms,omitempty"`
}

// Usage is what a live harness's processes use. Where no cgroup counts memory, it is the sum of their resident sizes.
type Usage struct {
	CPUMS       int64 `json:"cpu_ms"`
	MemoryBytes int64 `json:"memory_bytes,omitempty"`
	Tasks       int64 `json:"tasks,omitempty"`
}

// PackageVariable says whether a variable that a package declares is set. It never holds the value.
type PackageVariable struct {
	Name        string `json:"name"`
	Set         bool   `json:"set"`
	Required    bool   `json:"required,omitempty"`
	Secret      bool   `json:"secret,omitempty"`
	Description string `json:"description,omitempty"`
	From        string `json:"from,omitempty"` // env_file or environment
}

// HealthProbe is one result of health_cmd.
type HealthProbe struct {
	At       time.Time `json:"at"`
	OK       bool      `json:"ok"`
	ExitCode int       `json:"exit_code"`
	Output   string    `json:"output,omitempty"`
}
