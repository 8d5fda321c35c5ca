// Package config loads and validates harness.toml, its drop-ins and project files.
//
// A key is declared once, as a struct field with a doc tag. Decoding, defaults, "did you mean", the JSON
// Schema and the reference tables in the docs all come from those tags; see package keys.
package config

import (
	"slices"
	"time"

	"harness/internal/schedule"
)

// Config is the global file and its drop-ins. Lists are in declaration order. Treat it as read-only.
type Config struct {
	Path      string   `json:"path"`
	Files     []string `json:"files"` // every TOML file read: Path, if it exists, then the drop-ins
	DropInDir string   `json:"drop_in_dir,omitempty"`

	Harnesses []*Harness `json:"harnesses"`
	Profiles  []Profile  `json:"profiles,omitempty"`
	Adapters  []Adapter  `json:"adapters,omitempty"`
	Webhooks  []*Webhook `json:"webhooks,omitempty"`
	Channels  []*Channel `json:"channels,omitempty"`
	Queues    []*Queue   `json:"queues,omitempty"`
	Hosts     []Host     `json:"hosts,omitempty"`
	Stables   []Stable   `json:"stables,omitempty"`

	Daemon    Daemon    `json:"daemon"`
	Server    Server    `json:"server"`
	Budget    Budget    `json:"budget"`
	Ledger    Ledger    `json:"ledger"`
	Notify    *Notify   `json:"notify,omitempty"`
	Telemetry Telemetry `json:"telemetry"`

	Warnings []Error  `json:"warnings,omitempty"`
	Declared []string `json:"declared,omitempty"` // the [daemon] and [server] keys that the file sets, as "daemon.socket"

	texts   map[string]string // by path: what Snapshot keeps
	places  map[string]Error  // where each source is declared
	private []string          // what a sandbox hides
	outside []string          // what it may not rewrite
}

// Harness finds a harness by name, or returns nil.
func (c *Config) Harness(name string) *Harness {
	for _, h := range c.Harnesses {
		if h.Name == name {
			return h
		}
	}
	return nil
}

// Autostarts reports whether h is to start when it is first seen.
func (c *Config) Autostarts(h *Harness) bool {
	return h.Enabled || slices.ContainsFunc(c.Profiles, func(p Profile) bool { return p.Autostart && slices.Contains(p.Harnesses, h.Name) })
}

// Project is a project's harness.toml.
type Project struct {
	Name      string     `json:"name" is:"filled" doc:"The prefix of its members' names. By default, the directory's name."`
	Root      string     `json:"root"`
	File      string     `json:"file"`
	Harnesses []*Harness `json:"harnesses"`
	Warnings  []Error    `json:"warnings,omitempty"`
}

// Profile is a named set of residents.
type Profile struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty" doc:"Free text for listings."`
	Harnesses   []string `json:"harnesses" doc:"Its members. None may be a job."`
	Autostart   bool     `json:"autostart,omitempty" doc:"Start each member when it is first seen."`
}

// Daemon is the [daemon] table. Flags and variables outrank it: see ResolveSettings.
type Daemon struct {
	Socket          string `json:"socket,omitempty" is:"absolute" env:"SOCKET" flag:"socket" doc:"The control socket. By default, harness.sock in the runtime directory."`
	Manager         string `json:"manager" default:"auto" enum:"auto systemd embedded" env:"MANAGER" flag:"manager" doc:"What runs the units."`
	WatchConfig     bool   `json:"watch_config" default:"true" env:"WATCH_CONFIG" doc:"Reload when the config or a drop-in changes."`
	LogLevel        string `json:"log_level" default:"info" enum:"debug info warn error" env:"LOG_LEVEL" flag:"log-level" doc:"How much the daemon logs."`
	LogFile         string `json:"log_file,omitempty" is:"absolute" env:"LOG_FILE" flag:"log-file" doc:"The daemon's own log. By default, stderr."`
	Scrollback      int    `json:"scrollback" default:"10000" min:"1" env:"SCROLLBACK" flag:"scrollback" doc:"Lines of scrollback per harness."`
	ScrollbackBytes int64  `json:"scrollback_bytes" form:"size" default:"1MiB" min:"64KiB" max:"1GiB" env:"SCROLLBACK_BYTES" flag:"scrollback-bytes" doc:"Memory for scrollback per harness."`
	CompressLogs    bool   `json:"compress_logs" default:"true" env:"COMPRESS_LOGS" flag:"compress-logs" doc:"Compress finished logs with zstd."`
	MemoryLimit     int64  `json:"memory_limit,omitempty" form:"size" env:"MEMORY_LIMIT" flag:"memory-limit" doc:"A soft limit on the daemon's own memory. 0 is none; by default, GOMEMLIMIT."`
	PprofAddr       string `json:"pprof_addr,omitempty" is:"address,loopback" env:"PPROF_ADDR" flag:"pprof-addr" doc:"A loopback host:port that serves Go profiles."`
	Prefix          string `json:"prefix" default:"ctrl+b" is:"chord" doc:"The key that starts a chord while attached."`
	Limits          Limits `json:"limits,omitzero" doc:"Resource limits for all harnesses together."`
}

// Server is the [server] table.
type Server struct {
	HarnessD string `json:"harness_d,omitempty" is:"path" doc:"A directory of drop-in *.toml files."`

	Enabled            bool     `json:"enabled,omitempty" env:"SSH" flag:"ssh" doc:"Serve the dashboard over SSH."`
	Listen             string   `json:"listen" default:"127.0.0.1:2222" is:"address" env:"SSH_LISTEN" flag:"ssh-listen" doc:"Where SSH listens."`
	AuthorizedKeys     []string `json:"authorized_keys,omitempty" is:"entries" doc:"Public keys with full access."`
	AuthorizedKeysFile string   `json:"authorized_keys_file,omitempty" is:"path" doc:"A file of such keys, in OpenSSH's format."`
	Keys               []Key    `json:"key,omitempty" doc:"Public keys, each with its own access."`
	HostKey            string   `json:"host_key" is:"path" doc:"The SSH host key. By default, ssh_host_ed25519_key in the state directory."`

	WebhookListen      string `json:"webhook_listen,omitempty" is:"address" env:"WEBHOOK_LISTEN" flag:"webhook-listen" doc:"The host:port that takes webhooks."`
	WebhookTLSCertFile string `json:"webhook_tls_cert_file,omitempty" is:"path" doc:"With its key, makes webhooks HTTPS only."`
	WebhookTLSKeyFile  string `json:"webhook_tls_key_file,omitempty" is:"path" doc:"The key of that certificate."`

	MetricsListen    string `json:"metrics_listen,omitempty" is:"address" doc:"The host:port that serves Prometheus metrics."` // "off" loads as ""
	MetricsTokenFile string `json:"metrics_token_file,omitempty" is:"path" doc:"A file that holds the bearer token for metrics. Required off loopback."`

	APIListen      string   `json:"api_listen,omitempty" is:"address" doc:"The host:port of the HTTP run API."`
	APIHarnesses   []string `json:"api_harnesses,omitempty" is:"unique" doc:"The harnesses that API callers may run. The first is the default."`
	APITLSCertFile string   `json:"api_tls_cert_file,omitempty" is:"path" doc:"With its key, makes the API HTTPS only. Required off loopback."`
	APITLSKeyFile  string   `json:"api_tls_key_file,omitempty" is:"path" doc:"The key of that certificate."`
}

// Key is one [[server.key]] entry.
type Key struct {
	Key      string `json:"key" is:"required,filled" doc:"A public key, as a line of authorized_keys."`
	ReadOnly bool   `json:"read_only,omitempty" doc:"It can watch, and change nothing."`
}

// Budget is the [budget] table. A zero cap means none.
type Budget struct {
	DayStarts     schedule.Day     `json:"day_starts" doc:"When the budget day begins: HH:MM, after an optional TZ=ZONE. By default, local midnight."`
	MaxConcurrent int              `json:"max_concurrent,omitempty" min:"1" doc:"The most job runs in flight."`
	DailyCostUSD  float64          `json:"daily_cost_usd,omitempty" is:"positive" doc:"The most dollars in a day, for all harnesses together."`
	Prices        map[string]Price `json:"prices,omitempty" doc:"Prices by model, for agents that report no cost."`
	Groups        map[string]Group `json:"group,omitempty" doc:"Caps by quota_group."`
}

// Price is in dollars per million tokens.
type Price struct {
	InputPerMtok      float64 `json:"input_per_mtok" is:"required" min:"0" doc:"Dollars per million input tokens."`
	OutputPerMtok     float64 `json:"output_per_mtok" is:"required" min:"0" doc:"Dollars per million output tokens."`
	CacheWritePerMtok float64 `json:"cache_write_per_mtok,omitempty" min:"0" doc:"Dollars per million tokens written to the cache."`
	CacheReadPerMtok  float64 `json:"cache_read_per_mtok,omitempty" min:"0" doc:"Dollars per million tokens read from the cache."`
}

// Group caps one quota_group.
type Group struct {
	MaxConcurrent int `json:"max_concurrent,omitempty" min:"1" doc:"The most job runs of the group in flight."`
}

// Ledger is the [ledger] table.
type Ledger struct {
	Retention time.Duration `json:"retention" default:"90d" min:"1d" doc:"How long run records are kept."`
	MaxMB     int64         `json:"max_mb" default:"256" min:"16" max:"1073741824" doc:"The ledger's largest size, in MiB."`
	TraceURL  string        `json:"trace_url,omitempty" doc:"A link to each run's trace, with {trace_id} in it."`
}

// MaxBytes is max_mb in bytes.
func (l Ledger) MaxBytes() int64 { return l.MaxMB << 20 }

// Telemetry is the [telemetry] table.
type Telemetry struct {
	Logs            bool          `json:"logs,omitempty" doc:"Export OTLP logs."`
	Traces          bool          `json:"traces,omitempty" doc:"Export OTLP traces."`
	EventsFile      string        `json:"events_file,omitempty" is:"path" doc:"A file that gets one JSON line per item."`
	ExportAll       bool          `json:"export_all,omitempty" doc:"Export every harness that does not say export_telemetry = false."`
	OmitPrompts     bool          `json:"omit_prompts,omitempty" doc:"Leave prompt text out."`
	Endpoint        string        `json:"endpoint,omitempty" is:"url" doc:"The OTLP/HTTP collector's base URL."`
	EnvFile         string        `json:"env_file,omitempty" is:"path" doc:"A file of OTEL_* variables, such as the headers."`
	Compression     string        `json:"compression" default:"none" enum:"none gzip" doc:"How requests are compressed."`
	Timeout         time.Duration `json:"timeout" default:"10s" min:"1ms" doc:"The longest request."`
	QueueSize       int           `json:"queue_size" default:"2048" min:"1" max:"16384" doc:"Items held for export. A full queue drops its oldest."`
	BatchSize       int           `json:"batch_size" default:"512" min:"1" max:"4096" doc:"Items in a request."`
	BatchInterval   time.Duration `json:"batch_interval" default:"5s" min:"1ms" doc:"The longest wait for a batch to fill."`
	IdleFlush       time.Duration `json:"idle_flush" default:"5m" min:"1ms" doc:"How long a session is quiet before its trace is sent."`
	ShutdownTimeout time.Duration `json:"shutdown_timeout" default:"5s" min:"1ms" doc:"The time to flush at shutdown."`
	EventsFileMaxMB int64         `json:"events_file_max_mb" default:"100" min:"1" max:"10240" doc:"The size, in MiB, at which the events file rotates."`
	EventsFileKeep  int           `json:"events_file_keep" default:"5" min:"1" max:"100" doc:"How many rotated events files are kept."`
}

// Exports reports whether h has consented to export.
func (t Telemetry) Exports(h *Harness) bool {
	if h.ExportTelemetry != nil {
		return *h.ExportTelemetry
	}
	return t.ExportAll
}

// LocalHost is this machine's name under --all-hosts.
const LocalHost = "local"

// Host is another machine that --host and --all-hosts reach over SSH.
type Host struct {
	Name    string `json:"name"`
	Address string `json:"address" is:"required,filled,word,operand" doc:"The destination for ssh: [USER@]HOST, or an alias from its config."`
	Socket  string `json:"socket,omitempty" is:"absolute" doc:"The control socket on that host, if it is not the default."`
	Command string `json:"command" default:"harness" is:"filled" doc:"The harness program on that host."`
}

// Stable is a git repository of agent packages.
type Stable struct {
	Name   string `json:"name"`
	Remote string `json:"remote" is:"required,filled,operand" doc:"Its git URL."`
	Public bool   `json:"public" default:"true" doc:"Whether it is listed as public."`
}
