package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/config/keys"
	"harness/internal/ui"
)

func (p *patient) checkConfig(_ context.Context, f *findings) {
	if p.configErr != nil {
		f.failWith(p.configErr)
		if p.daemon != nil {
			f.fail("the daemon runs on its last good config", "")
		}
		return
	}
	if _, err := p.resolveSettings(); err != nil {
		f.failWith(err)
	}
	if len(p.config.Files) == 0 {
		f.warn("there is no "+p.ConfigFile, "harness init")
	}
	for _, warning := range p.config.Warnings {
		f.warn(warning.Position()+": "+warning.Summary(), warning.Hint)
	}
	if p.daemon != nil && p.daemon.ConfigError != "" {
		f.warn("the daemon has not taken up this config: "+p.daemon.ConfigError, "harness reload")
	}
	f.pass(ui.Join(p.ConfigFile, ui.Count(len(p.config.Harnesses), "harness")))
}

func (p *patient) resolveSettings() (config.Settings, error) {
	return config.ResolveSettings(p.Flags, os.Getenv, p.config, p.Instance.Layout)
}

// settings are those of the daemon, or those that one started from here would have.
func (p *patient) settings() map[string]api.Setting {
	if p.daemon != nil {
		return p.daemon.Settings
	}
	resolved, _ := p.resolveSettings() // the config row reports a wrong one
	settings := map[string]api.Setting{}
	for _, setting := range resolved.List {
		settings[setting.Name()] = api.Setting{Value: setting.Value, Source: string(setting.Source)}
	}
	return settings
}

// checkEnvFiles stands in for the daemon's own check, which covers projects too.
func (p *patient) checkEnvFiles(_ context.Context, f *findings) {
	if p.daemon != nil {
		return
	}
	for _, h := range p.configured(func(h *config.Harness) bool { return len(h.EnvFiles) > 0 }) {
		env, err := config.ReadEnvFiles(h.EnvFiles)
		if err != nil {
			f.failWith(err)
		}
		for _, path := range env.Missing {
			f.warn(h.Name+": "+path+" does not exist, so it starts without those variables", "create the file, or take it out of env_file")
		}
		defer f.pass("every env_file is readable")
	}
}

func (p *patient) checkHours(_ context.Context, f *findings) {
	gated := p.configured(func(h *config.Harness) bool { return h.Hours != nil })
	if len(gated) == 0 {
		return
	}
	enabled := p.enabled()
	for _, h := range gated {
		name := h.Name
		if h.Hours.WholeWeek() {
			f.warn(name+": its hours cover the whole week, so they gate nothing", "narrow operating_hours, or remove it")
		}
		if h.IsJob() {
			continue
		}
		if !enabled[name] {
			f.warn(name+": it is not enabled, so its hours will never start it", "harness start "+shellWord(name))
		}
		if h.HoursShutdown == config.ShutdownGraceful && !agent.Observable(h) {
			f.warn(name+": its turns cannot be seen, so a graceful close stops it at once", `set hours_shutdown = "immediate", or transcripts on a command that runs an agent`)
		}
	}
	f.pass("gated: " + some(names(gated)))
}

// enabled is, for each gated harness, the stored intent where a daemon knows it, else what the config would seed.
func (p *patient) enabled() map[string]bool {
	enabled := map[string]bool{}
	for _, h := range p.config.Harnesses {
		enabled[h.Name] = h.Hours != nil && p.config.Autostarts(h)
	}
	for live := range api.Harnesses(p.harnesses) {
		enabled[live.Name] = live.Enabled
	}
	return enabled
}

func (p *patient) checkTriggers(_ context.Context, f *findings) {
	const listenHint = "set [server] webhook_listen, then: harness daemon restart"
	address, secure, count := "", false, len(p.sources)
	if p.daemon != nil {
		address, secure = p.daemon.WebhookAddr, p.daemon.WebhookTLS
	} else if c := p.config; c != nil {
		address, secure, count = p.settings()["webhook-listen"].Value, c.Server.WebhookTLSCertFile != "", len(c.Webhooks)+len(c.Channels)+len(c.Queues)
		for _, webhook := range c.Webhooks {
			if webhook.Enabled && address == "" {
				f.warn(webhook.Source()+": nothing listens for it", listenHint)
			}
		}
	}
	if address != "" && !secure && !keys.IsLoopback(address) {
		f.warn("webhooks are taken on "+address+" without TLS", "set webhook_tls_cert_file and webhook_tls_key_file, or listen on loopback behind a proxy")
	}
	for _, source := range p.sources {
		switch source.State {
		case "no_listener":
			f.warn(source.Source+": nothing listens for it", listenHint)
		case "error", "backoff":
			f.warn(ui.Join(source.Source+": "+source.State, source.Error), "check its url and credentials, then: harness reload")
		}
	}
	if count > 0 {
		f.pass(ui.Count(count, "source"))
	}
}

// checkPins has its own row because a missing pin is fixed by a command, not by an edit.
func (p *patient) checkPins(_ context.Context, f *findings) {
	faults, _ := errors.AsType[config.Errors](p.configErr)
	for _, fault := range faults {
		if fault.Key == "source" {
			f.fail(fault.Summary(), fault.Hint)
		}
	}
	if sourced := p.configured(func(h *config.Harness) bool { return h.Source != "" }); len(sourced) > 0 {
		f.pass("installed for " + some(names(sourced)))
	}
}

func runnable(program string) error {
	_, err := exec.LookPath(program)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New(program + " does not exist")
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "exec: "))
	}
	return nil
}
