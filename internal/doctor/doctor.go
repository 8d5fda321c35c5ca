// Package doctor examines an instance: its config, its daemon and its host. Every finding comes with
// its fix, and what can be seen without a daemon is checked without one.
package doctor

import (
	"context"
	"slices"

	"harness/internal/api"
	"harness/internal/service"
)

// Options say what to examine.
type Options struct {
	Instance   service.Instance
	ConfigFile string
	Flags      map[string]string // the global flags that were typed
	NotifyTest bool
}

// check is one row. One that finds nothing and does not pass either is left out: it does not apply.
type check struct {
	name    string
	examine func(*patient, context.Context, *findings)
}

func checks() []check {
	return []check{
		{"config", (*patient).checkConfig},
		{"daemon", (*patient).checkDaemon},
		{"version", (*patient).checkVersion},
		{"daemon_log", (*patient).checkDaemonLog},
		{"manager", (*patient).checkManager},
		{"linger", (*patient).checkLinger},
		{"controllers", (*patient).checkControllers},
		{"user_namespaces", (*patient).checkNamespaces},
		{"file_modes", (*patient).checkFileModes},
		{"env_file", (*patient).checkEnvFiles},
		{"harnesses", (*patient).checkHarnesses},
		{"profile", (*patient).checkProfile},
		{"autostart", (*patient).checkAutostart},
		{"operating_hours", (*patient).checkHours},
		{"triggers", (*patient).checkTriggers},
		{"ssh", (*patient).checkSSH},
		{"telemetry", (*patient).checkTelemetry},
		{"agent_pins", (*patient).checkPins},
		{"ledger", (*patient).checkLedger},
		{"notify", (*patient).checkNotify},
		{"notify_test", (*patient).testNotify},
	}
}

// Run examines the instance. It fails only when ctx ends.
func Run(ctx context.Context, options Options) (Report, error) {
	p := &patient{Options: options}
	theirs := p.gather(ctx)
	if p.systemd != nil {
		defer p.systemd.Close()
	}
	report := Report{Settings: p.settings(), Telemetry: p.telemetrySettings()}
	for _, c := range checks() {
		found := findings{name: c.name}
		if !slices.ContainsFunc(theirs, func(row api.Check) bool { return row.Name == c.name }) {
			c.examine(p, ctx, &found)
		}
		if found.status != "" {
			report.Checks = append(report.Checks, found.row())
		}
	}
	report.Checks = append(report.Checks, merged(theirs)...)
	return report, ctx.Err()
}
