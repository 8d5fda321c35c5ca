package config

import (
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/config/keys"
)

// NewSandbox is the default sandbox, which hides c's secrets. C may be nil.
func (c *Config) NewSandbox() *Sandbox {
	box := keys.Defaults[Sandbox]()
	if c != nil {
		box.Private, box.Outside = c.private, c.outside
	}
	return &box
}

// hideSecrets gives every sandbox the list of files that hold the config or its credentials.
func (ld *loader) hideSecrets() {
	c := ld.config
	private := slices.Clone(c.private)
	if ld.project == nil {
		s := c.Server
		private = append(private, c.Path, c.DropInDir, c.Telemetry.EnvFile, s.HostKey, s.AuthorizedKeysFile, s.WebhookTLSKeyFile, s.APITLSKeyFile, s.MetricsTokenFile)
	}
	for _, h := range c.Harnesses {
		private = append(private, h.EnvFiles...)
	}
	for _, w := range c.Webhooks {
		private = append(private, w.EnvFile)
	}
	for _, channel := range c.Channels {
		private = append(private, channel.EnvFile)
	}
	for _, q := range c.Queues {
		private = append(private, q.EnvFile)
	}
	private = slices.DeleteFunc(private, func(path string) bool { return path == "" })
	for i, path := range private {
		if absolute, err := filepath.Abs(path); err == nil {
			private[i] = absolute
		}
	}
	slices.Sort(private)
	c.private = slices.Clip(slices.Compact(private))
	c.outside = c.unsandboxedPrograms()
	for _, h := range c.Harnesses {
		if h.Sandbox != nil {
			h.Sandbox.Private, h.Sandbox.Outside = c.private, c.outside
		}
	}
}

// unsandboxedPrograms are those that the daemon runs itself, where the config gives their paths.
func (c *Config) unsandboxedPrograms() []string {
	programs := slices.Clone(c.outside)
	if c.Notify != nil && len(c.Notify.Command) > 0 {
		programs = append(programs, c.Notify.Command[0])
	}
	for _, h := range c.Harnesses {
		programs = append(programs, h.HealthCmd)
	}
	programs = slices.DeleteFunc(programs, func(program string) bool { return !strings.Contains(program, "/") })
	if len(programs) == 0 {
		return nil
	}
	slices.Sort(programs)
	return slices.Clip(slices.Compact(programs))
}
