// Package doctor examines an instance: its config, its daemon and its host. Every finding comes with
// its fix, and what can be seen without a daemon is checked without one.
package doctor

import (
	"context"
	"errors"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/service"
	"harness/systemd"
)

// A daemon that hangs is a finding, not a reason to hang too.
const answerTime = 10 * time.Second

// Options say what to examine.
type Options struct {
	Instance   service.Instance
	ConfigFile string
	Flags      map[string]string // the global flags that were typed
	NotifyTest bool
}

// patient is all that the checks look at.
type patient struct {
	Options

	config    *config.Config // nil when it does not load
	configErr error
	daemon    *api.Daemon // nil when none answers
	daemonErr error
	harnesses []api.Harness
	sources   []api.Source
	systemd   *systemd.Conn // nil with the embedded manager, or when it cannot be reached
	busErr    error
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
	theirs := p.askDaemon(ctx)
	p.config, p.configErr = config.Load(p.ConfigFile, p.Instance.Layout)
	if p.systemd, p.busErr = service.Connect(ctx, p.Instance.Manager); p.systemd != nil {
		defer p.systemd.Close()
	}
	report := Report{Settings: p.settings(), Telemetry: p.telemetrySettings()}
	for _, c := range checks() {
		found := findings{api.Check{Name: c.name}}
		if !slices.ContainsFunc(theirs, func(row api.Check) bool { return row.Name == c.name }) {
			c.examine(p, ctx, &found)
		}
		if found.Status != "" {
			report.Checks = append(report.Checks, found.Check)
		}
	}
	report.Checks = append(report.Checks, merged(theirs)...)
	return report, ctx.Err()
}

// askDaemon learns what runs, and returns the rows that only the daemon can see.
func (p *patient) askDaemon(ctx context.Context) (rows []api.Check) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	client := p.Instance.Client
	daemon, err := api.Status.Call(ctx, client, api.None{})
	if err == nil {
		p.daemon, p.Instance.Manager = &daemon, daemon.Manager
		if p.Instance.Settings["config"] == "" && daemon.Config != "" {
			p.ConfigFile = daemon.Config
		}
		var listErr, sourcesErr error
		p.harnesses, listErr = api.List.Call(ctx, client, api.ListRequest{Brief: true})
		p.sources, sourcesErr = api.Sources.Call(ctx, client, api.None{})
		rows, err = api.Checks.Call(ctx, client, api.None{})
		err = errors.Join(listErr, sourcesErr, err)
	}
	if p.daemonErr = err; errors.Is(err, context.DeadlineExceeded) {
		p.daemonErr = problem.Newf(api.CodeDaemonLost, "the daemon did not answer within %s", answerTime).
			Fix("restart it: systemctl --user restart " + p.Instance.Layout.Prefix)
	}
	return rows
}

// merged makes one row of those with the same name, which is their key in JSON.
func merged(rows []api.Check) (out []api.Check) {
	for _, row := range rows {
		i := slices.IndexFunc(out, func(earlier api.Check) bool { return earlier.Name == row.Name })
		if i < 0 || row.Name == agentEnv {
			out = append(out, row)
			continue
		}
		together := findings{out[i]}
		together.add(row.Status, row.Detail, row.Hint)
		out[i] = together.Check
	}
	return out
}

// configured lists the harnesses of the config that match.
func (p *patient) configured(match func(*config.Harness) bool) (names []string) {
	if p.config != nil {
		for _, h := range p.config.Harnesses {
			if match(h) {
				names = append(names, h.Name)
			}
		}
	}
	return names
}

func (f *findings) failWith(err error) {
	failure := problem.From(err)
	f.fail(failure.Message, failure.Hint)
}
