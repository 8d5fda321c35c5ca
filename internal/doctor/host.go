package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"harness/internal/config"
	"harness/internal/problem"
	"harness/systemd"
	"harness/units"
)

const oldestSystemd = 252

func (p *patient) checkManager(ctx context.Context, f *findings) {
	switch {
	case p.busErr != nil:
		f.failWith(p.busErr)
		return
	case p.systemd == nil:
		f.warn("embedded: no cgroups, limits, sandbox or journal, and agents end with the daemon",
			"for those, run harness on a host booted with systemd, with manager = \"auto\"")
		return
	}
	version, err := p.systemd.Version(ctx)
	if err != nil {
		f.fail(err.Error(), "see: systemctl --user status")
		return
	}
	digits := strings.FieldsFunc(version+" 0", func(r rune) bool { return r < '0' || r > '9' })
	if major, _ := strconv.Atoi(digits[0]); major > 0 && major < oldestSystemd {
		f.warn(fmt.Sprintf("systemd %s is older than %d", version, oldestSystemd), "upgrade systemd, or use --manager embedded")
	}
	f.pass("systemd " + version + ", user manager reachable")
}

func (p *patient) checkLinger(_ context.Context, f *findings) {
	switch {
	case p.systemd == nil:
	case !systemd.Linger():
		f.warn("off: the fleet stops at your last logout and does not start at boot", systemd.LingerHint)
	case !p.Instance.Enabled():
		f.warn("on, but the daemon is not enabled: the fleet will not come back after a reboot", "harness daemon install")
	default:
		f.pass("on, and the daemon starts at boot")
	}
}

func (p *patient) checkControllers(ctx context.Context, f *findings) {
	if p.systemd == nil {
		limited := p.configured(func(h *config.Harness) bool {
			return h.Limits != config.Limits{} || p.config.Daemon.Limits != config.Limits{}
		})
		if p.busErr == nil && len(limited) > 0 {
			f.fail("the embedded manager cannot enforce the limits of "+some(names(limited)), "remove the limits, or run under systemd")
		}
		return
	}
	enforce := func(owner string, limits config.Limits) {
		if err := p.systemd.Enforceable(ctx, systemd.Service{Limits: units.Limits(limits)}); err != nil {
			f.failWith(fmt.Errorf("%s: %w", owner, err))
		}
	}
	if p.config != nil {
		enforce("[daemon.limits]", p.config.Daemon.Limits)
	}
	if p.config != nil && p.daemon == nil { // a daemon has its own row for them
		for _, h := range p.config.Harnesses {
			enforce(h.Name, h.Limits)
		}
	}
	have, err := p.systemd.Controllers(ctx)
	if err != nil {
		f.failWith(err)
	}
	missing := slices.DeleteFunc([]string{"cpu", "memory", "pids"}, func(name string) bool { return slices.Contains(have, name) })
	if len(missing) > 0 && f.status == "" {
		f.warn("not delegated: "+strings.Join(missing, ", ")+"; a harness that sets such a limit will not start",
			"sudo systemctl edit user@.service, add Delegate=cpu memory pids under [Service], and log in again")
	}
	f.pass("cpu, memory and pids are delegated")
}

func (p *patient) checkNamespaces(_ context.Context, f *findings) {
	boxed := p.configured(func(h *config.Harness) bool { return h.Sandbox != nil })
	if p.systemd == nil {
		if p.busErr == nil && len(boxed) > 0 {
			f.fail("the embedded manager cannot build the sandbox of "+some(names(boxed)), "remove the sandbox, or run under systemd")
		}
		return
	}
	switch err := p.sandboxErr; {
	case err == nil:
		f.pass("sandboxes work")
	case len(boxed) > 0:
		f.failWith(fmt.Errorf("%s: %w", some(names(boxed)), err))
	default:
		f.warn(err.Error(), problem.From(err).Hint)
	}
}

func (p *patient) checkFileModes(_ context.Context, f *findings) {
	const (
		anyAccess   = 0o077
		anyoneWrite = 0o002 // a group is often the user's own
	)
	seen := map[string]bool{}
	deny := func(bits fs.FileMode, risk, change string, files ...string) {
		for _, path := range files {
			if seen[path] {
				continue
			}
			if info, err := os.Stat(path); err == nil && info.Mode()&bits != 0 && info.Mode()&fs.ModeDevice == 0 {
				f.warn(fmt.Sprintf("%s is mode %04o: others can %s", path, info.Mode().Perm(), risk), "chmod "+change+" "+shellWord(path))
			}
			seen[path] = true
		}
	}
	layout := p.Instance.Layout
	deny(anyAccess, "read your logs and run records", "go-rwx", layout.State)
	deny(anyAccess, "reach the daemon's files", "go-rwx", layout.Runtime)
	if p.daemon != nil {
		deny(anyAccess, "connect to it", "go-rwx", p.daemon.Socket)
	}
	if c := p.config; c != nil {
		deny(anyoneWrite, "make harness run anything as you", "o-w", append([]string{c.DropInDir}, c.Files...)...)
		secrets := []string{c.Server.HostKey, c.Server.MetricsTokenFile, c.Server.WebhookTLSKeyFile, c.Server.APITLSKeyFile, c.Telemetry.EnvFile}
		for _, h := range c.Harnesses {
			secrets = append(secrets, h.EnvFiles...)
		}
		deny(anyAccess, "get at its secrets", "go-rwx", secrets...)
	}
	f.pass("state and secrets are private")
}
