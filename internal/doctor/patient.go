package doctor

import (
	"context"
	"errors"
	"sync"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/service"
	"harness/systemd"
)

// A daemon that hangs is a finding, not a reason to hang too.
const answerTime = 10 * time.Second

// patient is all that the checks look at.
type patient struct {
	Options

	config     *config.Config // nil when it does not load
	configErr  error
	daemon     *api.Daemon // nil when none answers
	daemonErr  error
	harnesses  []api.Row
	sources    []api.Source
	systemd    *systemd.Conn // nil with the embedded manager, or when it cannot be reached
	busErr     error
	sandboxErr error
}

// gather asks the daemon, systemd and the config side by side, and returns the rows that only the daemon can see.
func (p *patient) gather(ctx context.Context) (rows []api.Check) {
	bounded, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	var others sync.WaitGroup
	client := p.Instance.Client
	daemon, err := api.Status.Call(bounded, client, api.None{})
	if err == nil {
		p.daemon, p.Instance.Manager = &daemon, daemon.Manager
		if p.Instance.Settings["config"] == "" && daemon.Config != "" {
			p.ConfigFile = daemon.Config
		}
	}
	others.Go(func() { p.config, p.configErr = config.Load(p.ConfigFile, p.Instance.Layout) })
	others.Go(func() {
		if p.systemd, p.busErr = service.Connect(ctx, p.Instance.Manager); p.systemd != nil {
			p.sandboxErr = p.systemd.Sandboxes(ctx)
		}
	})
	if err == nil {
		var listErr, sourcesErr error
		p.harnesses, listErr = api.Rows.Call(bounded, client, api.RowsRequest{})
		p.sources, sourcesErr = api.Sources.Call(bounded, client, api.None{})
		rows, err = api.Checks.Call(bounded, client, api.None{})
		err = errors.Join(listErr, sourcesErr, err)
	}
	if p.daemonErr = err; errors.Is(err, context.DeadlineExceeded) {
		p.daemonErr = problem.Newf(api.CodeDaemonLost, "the daemon did not answer within %s", answerTime).
			Fix("restart it: systemctl --user restart " + p.Instance.Layout.Prefix)
	}
	others.Wait()
	return rows
}

// configured lists the harnesses of the config that match.
func (p *patient) configured(match func(*config.Harness) bool) (matching []*config.Harness) {
	if p.config != nil {
		for _, h := range p.config.Harnesses {
			if match(h) {
				matching = append(matching, h)
			}
		}
	}
	return matching
}
