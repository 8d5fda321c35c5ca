package api

import "time"

// Operations on the daemon itself.
var (
	Status = Op[None, Daemon]{"status", Reads}
	// Shutdown stops every harness, keeps intent, and replies just before the daemon exits.
	Shutdown = Op[ShutdownRequest, None]{"shutdown", Changes}
	// Checks are the doctor's rows that only the daemon can see.
	Checks     = Op[None, []Check]{"checks", Reads}
	NotifyTest = Op[None, NotifyDelivery]{"notify-test", Changes}
	// Metrics is the Prometheus text exposition.
	Metrics = Op[None, string]{"metrics", Reads}
)

// ShutdownRequest says whether turns in progress may end first.
type ShutdownRequest struct {
	Graceful bool          `json:"graceful,omitempty"`
	Cap      time.Duration `json:"cap,omitempty"`
}

// Daemon describes a running daemon.
type Daemon struct {
	Version          string             `json:"version"`
	ProtoVersion     string             `json:"proto_version"`
	PID              int                `json:"pid"`
	UptimeSeconds    int64              `json:"uptime_seconds"`
	Socket           string             `json:"socket"`
	Harnesses        int                `json:"harnesses"`
	Manager          string             `json:"manager"`        // systemd or embedded
	Unit             string             `json:"unit,omitempty"` // its own, when it runs as a service
	Survives         bool               `json:"survives"`       // agents outlive its crash or restart
	Config           string             `json:"config"`
	ConfigError      string             `json:"config_error,omitempty"` // why the last good config is in force
	StateDir         string             `json:"state_dir"`
	Prefix           string             `json:"attach_prefix,omitempty"`
	ActiveProfile    string             `json:"active_profile,omitempty"`
	ProfileResolved  *bool              `json:"profile_resolved,omitempty"`
	DormantAutostart []string           `json:"dormant_autostart,omitempty"`
	SSHAddr          string             `json:"ssh_addr,omitempty"`
	SSHKeys          int                `json:"ssh_keys,omitempty"`
	SSHError         string             `json:"ssh_error,omitempty"` // why SSH is down, although enabled
	WebhookAddr      string             `json:"webhook_addr,omitempty"`
	WebhookTLS       bool               `json:"webhook_tls,omitempty"`
	MetricsAddr      string             `json:"metrics_addr,omitempty"`
	APIAddr          string             `json:"api_addr,omitempty"`
	LogDestination   string             `json:"log_destination,omitempty"`
	Notify           *NotifyStatus      `json:"notify,omitempty"`
	RunLedger        *LedgerTrouble     `json:"run_ledger,omitempty"`
	Settings         map[string]Setting `json:"settings,omitempty"`
}

// Setting is a process setting and where it came from: flag, env, file or default.
type Setting struct {
	Value  string `json:"value"`
	Source string `json:"source"`
}

// NotifyStatus describes the [notify] hook.
type NotifyStatus struct {
	Command  string          `json:"command"`
	Events   []string        `json:"events"`
	Timeout  string          `json:"timeout"`
	Cooldown string          `json:"cooldown"`
	Last     *NotifyDelivery `json:"last,omitempty"`
}

// NotifyDelivery is one run of the hook.
type NotifyDelivery struct {
	Event      string    `json:"event"`
	Harness    string    `json:"harness,omitempty"`
	Result     string    `json:"result"` // ok, error or timeout
	Error      string    `json:"error,omitempty"`
	At         time.Time `json:"at"`
	DurationMS int64     `json:"duration_ms"`
}

// CheckStatus is the verdict of one doctor row.
type CheckStatus string

// The verdicts.
const (
	CheckOK    CheckStatus = "ok"
	CheckWarn  CheckStatus = "warn"
	CheckError CheckStatus = "error"
)

// Check is one row of doctor.
type Check struct {
	Status CheckStatus `json:"status"`
	Name   string      `json:"name"`
	Detail string      `json:"detail"`
	Hint   string      `json:"hint,omitempty"`
}
