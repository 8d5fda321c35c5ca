package config

import (
	"time"

	"harness/internal/config/manifest"
	"harness/internal/schedule"
)

// Harness is one [harness.NAME] table, with defaults applied and paths expanded.
type Harness struct {
	Name    string  `json:"name"`              // "project/name" for a project member
	Project string  `json:"project,omitempty"` // empty for a global harness
	File    string  `json:"file,omitempty"`    // where it is declared
	Line    int     `json:"line,omitempty"`
	Adapter Adapter `json:"adapter"` // always set; Adapter.Name is the harness key as written

	Kind        Kind              `json:"harness" is:"restart" doc:"Required. What to run: an agent, generic (sh with args), command (argv), or the name of an [adapter] table."`
	Description string            `json:"description,omitempty" doc:"Free text for listings."`
	Args        []string          `json:"args,omitempty" is:"restart" doc:"Arguments after the kind's program. {workdir} becomes the working directory."`
	Argv        []string          `json:"argv,omitempty" is:"restart,filled" doc:"For command: the program and its arguments, with no shell. Arguments are templates."`
	Transcripts Kind              `json:"transcripts,omitempty" is:"restart" enum:"claude-code codex crush opencode pi omp gemini" doc:"For command: the agent whose sessions to observe."`
	Workdir     string            `json:"workdir" is:"restart,filled" doc:"The working directory: by default the home directory, or a project's root. A template on one-shots."`
	EnvFiles    []string          `json:"env_file,omitempty" is:"restart,filled,entries,single" doc:"Files of NAME=value lines, read in order at each start."`
	Env         map[string]string `json:"env,omitempty" is:"restart,variables" doc:"Environment variables, weaker than env_file. Keep secrets in env_file."`
	Enabled     bool              `json:"enabled,omitempty" doc:"Start it when it is first seen. True by default in a project."`
	Source      string            `json:"source,omitempty" is:"restart" doc:"An installed package, as STABLE/PACKAGE@SHA. It fills the keys that are not set."`

	Restart      Restart       `json:"restart" default:"always" enum:"no always unless-stopped on-failure" doc:"When to start it again after an exit. One-shots default to no."`
	RestartDelay time.Duration `json:"restart_delay,omitempty" is:"restart" form:"seconds" min:"0" max:"31536000" doc:"Seconds to wait before a restart."`
	MaxRetries   int           `json:"max_retries" default:"5" min:"0" doc:"Failed restarts in a row before giving up. 0 never gives up."`
	StopGrace    time.Duration `json:"stop_grace" is:"restart" default:"10s" min:"1ms" doc:"The time between SIGTERM and SIGKILL."`
	Resume       bool          `json:"resume,omitempty" doc:"Return a resident agent to its own conversation when it starts again."`
	WaitingAfter time.Duration `json:"waiting_after" default:"30s" min:"0" doc:"How long a question must stand on a quiet screen to count as waiting for input."`

	Prompt             string         `json:"prompt,omitempty" is:"restart,filled,trim" doc:"The prompt of a one-shot, sent as written."`
	PromptFile         string         `json:"prompt_file,omitempty" is:"restart,path,filled" doc:"A file that holds the prompt, read at each start."`
	PromptTemplate     string         `json:"prompt_template,omitempty" is:"restart,filled" doc:"A prompt with {{placeholders}}."`
	PromptTemplateFile string         `json:"prompt_template_file,omitempty" is:"restart,path,filled" doc:"A file that holds a prompt template, read at each start."`
	PromptDelivery     PromptDelivery `json:"prompt_delivery,omitempty" is:"restart" enum:"argv stdin file" doc:"For command: how the program gets the prompt."`
	UntrustedInline    bool           `json:"untrusted_inline,omitempty" doc:"Allow {{untrusted event.title}} and its like in the prompt template."`
	Model              string         `json:"model,omitempty" is:"restart,trim,word" doc:"The model that the agent is asked to use."`
	AutoAccept         bool           `json:"auto_accept,omitempty" is:"restart" doc:"Skip the agent's permission prompts."`
	MaxTurns           int            `json:"max_turns,omitempty" is:"restart" min:"0" doc:"The most turns in a run. 0 is no cap."`
	Quiet              bool           `json:"quiet" is:"restart" default:"true" doc:"Hide the agent's progress display, where it has one."`
	SystemPromptFile   string         `json:"system_prompt_file,omitempty" is:"restart,path,filled" doc:"For claude-code: a file added to the system prompt."`
	MCPConfig          string         `json:"mcp_config,omitempty" is:"restart,path,filled" doc:"For claude-code: the file that lists its only MCP servers."`
	AllowedTools       []string       `json:"allowed_tools,omitempty" is:"restart,trim,entries" doc:"For claude-code: tools that need no permission."`
	FailOnDenied       bool           `json:"fail_on_denied,omitempty" doc:"Fail a run in which the agent was denied a tool."`

	Schedule      *schedule.Cron `json:"schedule,omitempty" doc:"A cron expression that makes it a job."`
	Triggers      []string       `json:"triggers,omitempty" is:"filled,entries,unique" doc:"Sources that fire it: webhook.NAME, channel.NAME or queue.NAME."`
	Enqueue       string         `json:"enqueue,omitempty" is:"filled" doc:"With schedule: publish each window to this queue.NAME instead of running."`
	CatchUp       bool           `json:"catch_up,omitempty" doc:"Run once to make up for missed windows, an outage or closed hours."`
	Timeout       time.Duration  `json:"timeout" default:"1h" min:"0" doc:"The longest run of a job. \"0\" is no limit."`
	OnOverlap     Overlap        `json:"on_overlap" default:"skip" enum:"skip queue replace" doc:"What a firing does while a run is live. With triggers the default is queue."`
	QueueSize     int            `json:"queue_size" default:"1" min:"1" max:"1000000" doc:"How many firings may wait when on_overlap is queue."`
	KeepRuns      int            `json:"keep_runs" default:"20" min:"1" doc:"How many runs keep their log and event files."`
	PreRun        []string       `json:"pre_run,omitempty" doc:"A program and arguments to run before each run. Arguments are templates."`
	PostRun       []string       `json:"post_run,omitempty" doc:"A program and arguments to run after each run. Arguments are templates."`
	WorkdirRetain int            `json:"workdir_retain,omitempty" min:"1" doc:"How many directories of a templated workdir to keep. All, by default."`

	Hours                *schedule.Hours `json:"operating_hours,omitempty" doc:"When it may run, such as \"Mon-Fri 09:00-17:00\"."`
	HoursShutdown        Shutdown        `json:"hours_shutdown" default:"graceful" enum:"graceful immediate" doc:"Whether closing hours wait for the agent's turn to end."`
	HoursShutdownTimeout time.Duration   `json:"hours_shutdown_timeout" default:"15m" min:"1ms" doc:"The longest wait for the turn to end."`

	StallTimeout   time.Duration `json:"stall_timeout,omitempty" min:"0" doc:"Act when a resident makes no successful call for this long."`
	StallAction    Action        `json:"stall_action" default:"notify" enum:"notify restart none" doc:"What to do about a stall."`
	HealthCmd      string        `json:"health_cmd,omitempty" is:"filled,trim" doc:"A program, with no shell or arguments, that exits 0 while the harness is healthy."`
	HealthInterval time.Duration `json:"health_interval" default:"5m" min:"1ms" doc:"The time between health probes."`
	HealthFailures int           `json:"health_failures" default:"3" min:"1" doc:"Failed probes in a row before acting."`
	HealthAction   Action        `json:"health_action" default:"restart" enum:"restart notify" doc:"What to do about failed probes."`

	MaxRunsPerDay   int           `json:"max_runs_per_day,omitempty" min:"1" doc:"The most starts in a budget day."`
	MaxTokens       int64         `json:"max_tokens,omitempty" min:"1" doc:"The most tokens in a run: input, output and cache writes."`
	MaxCostUSD      float64       `json:"max_cost_usd,omitempty" is:"positive" doc:"The most dollars in a run."`
	DailyCostUSD    float64       `json:"daily_cost_usd,omitempty" is:"positive" doc:"The most dollars in a budget day."`
	QuotaGroup      string        `json:"quota_group,omitempty" doc:"Harnesses of one group share an account, and park together at its usage limit."`
	QuotaBackoff    time.Duration `json:"quota_backoff" default:"15m" min:"1m" max:"24h" doc:"The first park when the provider gives no reset time."`
	QuotaBackoffMax time.Duration `json:"quota_backoff_max" default:"6h" min:"1m" max:"24h" doc:"The longest such park."`

	Limits   Limits    `json:"limits,omitzero" doc:"Resource limits, enforced by the kernel."`
	Sandbox  *Sandbox  `json:"sandbox,omitempty" is:"restart" doc:"Makes the file system read-only to the harness, and hides secrets from it."`
	ModelPin *ModelPin `json:"model_pin,omitempty" is:"restart" doc:"Requires one model on one route."`

	ExportTelemetry      *bool    `json:"export_telemetry,omitempty" doc:"Whether its activity is exported. By default, as [telemetry] export_all says."`
	MCPAllow             []string `json:"mcp_allow" default:"read" enum:"read write" doc:"The scopes granted to a package. No effect."`
	Backend              string   `json:"backend" default:"native" enum:"native tmux" doc:"No effect: every harness gets a native terminal."`
	TmuxSocket           string   `json:"tmux_socket,omitempty" doc:"No effect."`
	HarvestTrajectory    bool     `json:"harvest_trajectory,omitempty" doc:"No effect."`
	SkillPaths           []string `json:"skill_paths,omitempty" is:"entries" doc:"No effect."`
	UseDefaultSkillPaths bool     `json:"use_default_skill_paths" default:"true" doc:"No effect."`

	WorkdirTemplated bool         `json:"workdir_templated,omitempty"` // Workdir is a template, not a path
	PromptVerbatim   bool         `json:"prompt_verbatim,omitempty"`   // PromptFile is ours, and is sent byte for byte
	PackageDir       string       `json:"package_dir,omitempty"`       // the pin that Source names
	PackageKeys      []string     `json:"package_keys,omitempty"`      // the keys that the package supplied
	PackageEnv       []PackageEnv `json:"package_env,omitempty"`       // the variables that the package asks for
}

// PackageEnv is a variable that a package asks for.
type PackageEnv = manifest.Env

// Restart is a restart policy.
type Restart string

// The restart policies.
const (
	RestartNo            Restart = "no"
	RestartAlways        Restart = "always"
	RestartUnlessStopped Restart = "unless-stopped"
	RestartOnFailure     Restart = "on-failure"
)

// Overlap says what a firing does while a run is live.
type Overlap string

// The overlap policies.
const (
	OverlapSkip    Overlap = "skip"
	OverlapQueue   Overlap = "queue"
	OverlapReplace Overlap = "replace"
)

// Shutdown says how closing hours stop a resident.
type Shutdown string

// The ways to close.
const (
	ShutdownGraceful  Shutdown = "graceful"
	ShutdownImmediate Shutdown = "immediate"
)

// Action is what a watchdog does.
type Action string

// The watchdog actions.
const (
	ActionNone    Action = "none"
	ActionNotify  Action = "notify"
	ActionRestart Action = "restart"
)

// PromptDelivery says how a command gets its prompt.
type PromptDelivery string

// The ways to deliver a prompt.
const (
	DeliveryArgv  PromptDelivery = "argv"
	DeliveryStdin PromptDelivery = "stdin"
	DeliveryFile  PromptDelivery = "file"
)

// Limits are resource limits. Zero means none.
type Limits struct {
	MemoryMax  int64 `json:"memory_max,omitempty" form:"size" min:"1MiB" doc:"Memory at which a process is killed, such as \"4GiB\"."`
	MemoryHigh int64 `json:"memory_high,omitempty" form:"size" min:"1MiB" doc:"Memory above which it is slowed down."`
	CPUQuota   int   `json:"cpu_quota,omitempty" form:"percent" min:"1%" max:"1000000%" doc:"CPU time as a share of one core, such as \"150%\"."`
	TasksMax   int   `json:"tasks_max,omitempty" min:"1" doc:"The most processes and threads."`
	Nice       int   `json:"nice,omitempty" min:"-20" max:"19" doc:"Scheduling priority. Higher is lower."`
}

// Sandbox boxes a harness in. Write and Hide hold only what the user adds to the standing lists.
type Sandbox struct {
	Write   []string `json:"write,omitempty" is:"path,entries" doc:"Paths it may write, beside its workdir, a private /tmp and the agent's own state."`
	Hide    []string `json:"hide,omitempty" is:"path,entries" doc:"Paths it cannot see, beside ~/.ssh, ~/.gnupg and harness's config, env files and state."`
	Network bool     `json:"network" default:"true" doc:"Whether it can reach the network."`

	Private []string `json:"private,omitempty"` // the config's own files and every file of secrets that it names; to be hidden too
	Outside []string `json:"outside,omitempty"` // programs that the daemon runs with no sandbox; to be kept read-only

	// Only a request for an on-demand run sets these.
	Read            []string `json:"read,omitempty"`
	ReadOnlyWorkdir bool     `json:"read_only_workdir,omitempty"`
}

// IsJob reports whether a schedule or a source fires h.
func (h *Harness) IsJob() bool { return h.Schedule != nil || len(h.Triggers) > 0 }

// IsOneShot reports whether h runs to an end: it has a prompt or is a job. The rest are residents.
func (h *Harness) IsOneShot() bool { return h.IsJob() || h.HasPrompt() }

// HasPrompt reports whether h has one of the four prompt sources.
func (h *Harness) HasPrompt() bool {
	return h.Prompt != "" || h.PromptFile != "" || h.PromptTemplate != "" || h.PromptTemplateFile != ""
}

// HasBudget reports whether h has a cap on runs, tokens or cost.
func (h *Harness) HasBudget() bool {
	return h.MaxRunsPerDay > 0 || h.MaxTokens > 0 || h.MaxCostUSD > 0 || h.DailyCostUSD > 0
}

// Agent is the agent whose sessions h has: its own kind, that of transcripts, or "".
func (h *Harness) Agent() Kind {
	if h.Kind.IsAgent() {
		return h.Kind
	}
	return h.Transcripts
}
