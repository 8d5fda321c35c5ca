package config

import (
	"fmt"
	"os"
	"slices"

	"harness/internal/problem"
)

// Advise finds what loads but would not work on this machine as it is now.
func (h *Harness) Advise() (warnings []Error) {
	warn := func(key, message, hint string) {
		warnings = append(warnings, Error{File: h.File, Line: h.Line, Harness: h.Name, Key: key, Message: message, Hint: hint})
	}
	if info, err := os.Stat(h.Workdir); !h.WorkdirTemplated && len(h.PreRun) == 0 && (err != nil || !info.IsDir()) {
		warn("workdir", h.Workdir+" is not a directory", "create it, or correct the path")
	}
	env, err := ReadEnvFiles(h.EnvFiles)
	if err != nil {
		warn("", err.Error(), problem.From(err).Hint)
		return warnings
	}
	warnings = append(warnings, env.Doubts...)
	for _, path := range env.Missing {
		warn("env_file", path+" does not exist, and will be skipped", "create it with mode 0600, or correct the path")
	}
	for _, wanted := range h.PackageEnv {
		if wanted.Required && env.Vars[wanted.Name] == "" && h.Env[wanted.Name] == "" {
			warn("source", fmt.Sprintf("the package needs %s", wanted.Name), "set it in env_file")
		}
	}
	if h.Hours != nil && h.Hours.WholeWeek() {
		warn("operating_hours", "covers the whole week, so it holds nothing back", "narrow it, or remove it")
	}
	return warnings
}

// Advise finds the sources that load but would never fire.
func (c *Config) Advise() (warnings []Error) {
	bound := map[string]bool{}
	for _, h := range c.Harnesses {
		for _, source := range h.Triggers {
			bound[source] = true
		}
	}
	warn := func(source, message, hint string) {
		d := c.places[source]
		warnings = append(warnings, Error{File: d.File, Line: d.Line, Key: source, Message: message, Hint: hint})
	}
	unbound := func(source string) {
		warn(source, "fires nothing", fmt.Sprintf("add triggers = [%q] to a harness", source))
	}
	for _, w := range c.Webhooks {
		if w.Enabled && w.Enqueue == "" && !bound[w.Source()] {
			unbound(w.Source())
		}
	}
	for _, channel := range c.Channels {
		if channel.Enabled && !bound[channel.Source()] {
			unbound(channel.Source())
		}
	}
	if at := slices.IndexFunc(c.Webhooks, func(w *Webhook) bool { return w.Enabled }); at >= 0 && c.Server.WebhookListen == "" {
		warn(c.Webhooks[at].Source(), "has no port to listen on", "set webhook_listen under [server], unless the daemon gets --webhook-listen")
	}
	return warnings
}
