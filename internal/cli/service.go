package cli

import (
	"cmp"
	"context"
	"maps"
	"os"

	"errors"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/reconnect"
	"harness/internal/service"
	"harness/systemd"
)

// instance is the local daemon as the flags, the variables and the config describe it.
// When only a setting is wrong, it has its Layout and Client beside the error.
func (a *app) instance(flags map[string]string) (in service.Instance, err error) {
	if in.Layout, err = a.layout(); err != nil {
		return in, err
	}
	if in.Client, err = a.client(); err != nil {
		return in, err
	}
	// What to do about a broken file is for the daemon to say: it may have a last good one.
	file, _ := config.Load(config.ConfigPath(flags, os.Getenv, in.Layout), in.Layout)
	settings, err := config.ResolveSettings(flags, os.Getenv, file, in.Layout)
	in.Manager, in.Settings = settings.Manager, map[string]string{}
	for _, setting := range settings.List {
		if name := setting.Name(); name != "json" && (setting.Source == config.FromFlag || setting.Source == config.FromEnv) {
			if in.Settings[name] = setting.Value; setting.Source == config.FromFlag {
				in.Typed = append(in.Typed, name)
			}
		}
	}
	if in.Settings["config"] != "" {
		in.Settings["config"] = settings.Config
	}
	return in, err
}

// withDaemon runs do and, if it finds no daemon, starts one and runs it again.
// One that goes away under do was stopped on purpose, and may have done part of the work.
func (a *app) withDaemon(ctx context.Context, do func() error) error {
	err := do()
	if _, went := errors.AsType[reconnect.GaveUp](err); went || !problem.Is(err, api.CodeDaemonDown) || a.daemon.DaemonVersion() != "" {
		return err
	}
	if a.hostFlag != "" {
		if err := a.startDaemonThere(ctx); err != nil {
			return err
		}
		a.warned = append(a.warned, systemd.LingerWarning) // where it applies, that start has said so
		return do()
	}
	started, err := a.startDaemon(ctx, a.globalFlags())
	if err != nil {
		return err
	}
	if !started.Already {
		a.note("started the daemon (" + whereDaemonRuns(started.Daemon) + ")")
	}
	return do()
}

func (a *app) startDaemon(ctx context.Context, flags map[string]string) (service.Started, error) {
	instance, err := a.instance(flags)
	if err != nil {
		return service.Started{}, err
	}
	spinner := a.spin("starting the daemon")
	started, err := instance.Start(ctx)
	if spinner.Stop(); err == nil {
		a.warnOfLastGoodConfig(started.Daemon)
	}
	if started.Unit != "" && !started.Already {
		a.warnOfLinger()
	}
	return started, err
}

func (a *app) warnOfLastGoodConfig(daemon api.Daemon) {
	if daemon.ConfigError != "" {
		a.warn("the config does not load, so the last good one is in force; see why: harness check")
	}
}

func (a *app) warnOfLinger() {
	if !systemd.Linger() {
		a.warnOnce([]string{systemd.LingerWarning})
	}
}

// answering is the instance of a daemon that has just been called.
func (a *app) answering() service.Instance {
	layout, _ := a.layout() // the client needed it too
	return service.Instance{Layout: layout, Client: a.daemon}
}

func (a *app) stopDaemon(ctx context.Context, daemon api.Daemon, request api.ShutdownRequest) error {
	defer a.spin("stopping the harnesses and the daemon").Stop()
	return a.answering().Stop(ctx, daemon, request)
}

// restartDaemon returns the new daemon, and what was done to get it.
func (a *app) restartDaemon(ctx context.Context) (api.Daemon, string, error) {
	flags := a.globalFlags()
	old, err := call(ctx, a, api.Status, api.None{})
	switch {
	case problem.Is(err, api.CodeDaemonDown):
		started, err := a.startDaemon(ctx, flags)
		return started.Daemon, "started", err
	case err != nil:
		return old, "", err
	case old.Survives && old.Unit != "":
		spinner := a.spin("handing over")
		daemon, err := a.answering().HandOver(ctx, old)
		spinner.Stop()
		a.warnOfLastGoodConfig(daemon)
		return daemon, "restarted", err
	}
	kept := map[string]string{}
	for name, setting := range old.Settings {
		if name != "json" && (setting.Source == string(config.FromFlag) || setting.Source == string(config.FromEnv)) {
			kept[name] = setting.Value
		}
	}
	if kept["config"] != "" {
		kept["config"] = old.Config // as typed, it may be relative to another directory
	}
	maps.Copy(kept, flags)
	if _, err := a.instance(kept); err != nil { // found out while there is still a daemon
		return old, "", err
	}
	a.warn("this daemon cannot hand its agents over: they stop now, and the enabled ones start again under a daemon in the background")
	if a.interactive() && !a.json {
		if yes, err := a.confirm(ctx, "Restart it?"); err != nil || !yes {
			return old, "", cmp.Or(err, error(exitError{code: exitFailure}))
		}
	}
	if err := a.stopDaemon(ctx, old, api.ShutdownRequest{}); err != nil {
		return old, "", err
	}
	started, err := a.startDaemon(ctx, kept)
	return started.Daemon, "restarted", err
}
