package config

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"harness/internal/problem"
)

// Adviser looks at this machine for harnesses, once at each workdir and set of env files that they share.
type Adviser struct {
	isDir map[string]bool
	envs  map[string]envReading
}

type envReading struct {
	Env
	err error
}

// NewAdviser has looked at nothing yet.
func NewAdviser() Adviser { return Adviser{map[string]bool{}, map[string]envReading{}} }

func (a Adviser) hasDir(path string) bool {
	if _, known := a.isDir[path]; !known {
		info, err := os.Stat(path)
		a.isDir[path] = err == nil && info.IsDir()
	}
	return a.isDir[path]
}

func (a Adviser) readEnv(paths []string) (Env, error) {
	key := strings.Join(paths, "\x00")
	reading, known := a.envs[key]
	if !known {
		reading.Env, reading.err = ReadEnvFiles(paths)
		a.envs[key] = reading
	}
	return reading.Env, reading.err
}

// Advise finds what loads but would not work on this machine as it is now.
func (a Adviser) Advise(h *Harness) (warnings []Error) {
	warn := func(key, message, hint string) {
		warnings = append(warnings, Error{File: h.File, Line: h.Line, Harness: h.Name, Key: key, Message: message, Hint: hint})
	}
	if !h.WorkdirTemplated && len(h.PreRun) == 0 && !a.hasDir(h.Workdir) {
		warn("workdir", h.Workdir+" is not a directory", "create it, or correct the path")
	}
	env, err := a.readEnv(h.EnvFiles)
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
