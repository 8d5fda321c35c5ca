package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/service"
	"harness/internal/ui"
)

func daemonCommand(a *app) *cobra.Command {
	cmd := daemonRunCommand(a, false, &cobra.Command{
		Use:   "daemon",
		Short: "Run, stop, upgrade or install the daemon",
		Long: `Run the daemon in the foreground, where Ctrl-C stops it and its agents.
As a service (--detach, or install) its agents outlive a crash or a restart.

Each flag can also be a HARNESS_* variable or a key of harness.toml. A flag beats a variable,
and a variable beats the file.`,
		Example: `  harness daemon --detach    # as a service, until you log out
  harness daemon install     # and at every login or boot
  harness daemon restart     # after an upgrade; agents keep running`,
	})
	cmd.AddCommand(
		daemonRunCommand(a, false, &cobra.Command{Use: "run", Short: "Run the daemon in the foreground", Example: "  harness daemon run --log-level debug"}),
		daemonRunCommand(a, true, &cobra.Command{
			Use:   "start",
			Short: "Start the daemon as a service",
			Long: `Start the daemon as a systemd user service, and return when it answers. It gets this shell's PATH
and none of its API keys: give a harness those with env_file.`,
			Example: "  harness daemon start",
		}),
		daemonStopCommand(a), daemonRestartCommand(a), daemonStatusCommand(a), daemonInstallCommand(a), daemonUninstallCommand(a),
	)
	return cmd
}

// settingFlags declares the daemon's settings. The config package parses and checks their values.
func settingFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("manager", "", "the `MANAGER` of the units: auto, systemd or embedded (default auto)")
	flags.String("log-level", "", "the `LEVEL` to log at: debug, info, warn or error (default info)")
	flags.String("log-file", "", "log to this `FILE` instead of stderr")
	flags.String("scrollback", "", "`LINES` of scrollback per harness (default 10000)")
	flags.String("scrollback-bytes", "", "the `SIZE` of each harness's scrollback (default 1MiB)")
	flags.Bool("compress-logs", true, "compress finished logs with zstd")
	flags.Bool("ssh", false, "serve the dashboard over SSH")
	flags.String("ssh-listen", "", "the `HOST:PORT` for SSH (default 127.0.0.1:2222)")
	flags.String("webhook-listen", "", "take webhooks on this `HOST:PORT`")
	flags.String("memory-limit", "", "a soft limit on the `SIZE` of the daemon's own memory; 0 is none")
	flags.String("pprof-addr", "", "serve Go profiles on this loopback `HOST:PORT`")
	completeFlag(cmd, "manager", "auto", "systemd", "embedded")
	completeFlag(cmd, "log-level", "debug", "info", "warn", "error")
}

// typedSettings are the daemon's flags that were typed, by name.
func (a *app) typedSettings(cmd *cobra.Command) map[string]string {
	typed := a.globalFlags()
	cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "detach" {
			typed[flag.Name] = flag.Value.String()
		}
	})
	return typed
}

func daemonRunCommand(a *app, detach bool, cmd *cobra.Command) *cobra.Command {
	settingFlags(cmd)
	if !detach {
		cmd.Flags().BoolVarP(&detach, "detach", "d", false, "start it as a service and return")
	}
	cmd.Args, cmd.ValidArgsFunction = needs(), cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		typed := a.typedSettings(cmd)
		if !detach {
			return runForeground(cmd.Context(), a, typed)
		}
		started, err := a.startDaemon(cmd.Context(), typed)
		switch {
		case err != nil:
			return err
		case started.Already && len(typed) > len(a.globalFlags()):
			a.warn("the flags were not applied; for that: harness daemon stop, then start it again")
		}
		if a.json {
			return printJSON(a, started.Daemon)
		} else if started.Already {
			return a.done("daemon already running — "+whereDaemonRuns(started.Daemon), "")
		}
		return a.done("daemon started — "+whereDaemonRuns(started.Daemon), ui.Join(ui.Count(started.Harnesses, "harness"), started.Socket, started.Log))
	}
	return cmd
}

func whereDaemonRuns(d api.Daemon) string {
	if d.Unit != "" {
		return d.Unit + ", pid " + strconv.Itoa(d.PID)
	}
	return d.Manager + " manager, pid " + strconv.Itoa(d.PID)
}

func daemonStopCommand(a *app) *cobra.Command {
	var request api.ShutdownRequest
	cmd := &cobra.Command{
		Use:               "stop",
		Short:             "Stop every harness, then the daemon",
		Long:              "Stop every harness and then the daemon. What was enabled comes back when the daemon next starts.",
		Example:           "  harness daemon stop --graceful=10m",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		Annotations:       map[string]string{noSkewWarning: "yes"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			daemon, err := call(cmd.Context(), a, api.Status, api.None{})
			if err == nil {
				err = a.stopDaemon(cmd.Context(), daemon, request)
			}
			switch {
			case problem.Is(err, api.CodeDaemonDown):
				return problem.From(err).Fix("there is nothing to stop")
			case err != nil:
				return err
			case a.json:
				return printJSON(a, struct {
					Stopped bool `json:"stopped"`
					PID     int  `json:"pid"`
				}{true, daemon.PID})
			}
			return a.done("daemon stopped — "+whereDaemonRuns(daemon), "")
		},
	}
	gracefulFlag(cmd, &request.Graceful, &request.Cap)
	return cmd
}

func daemonRestartCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "restart",
		Short: "Replace the daemon, and keep its agents running",
		Long: `Hand the fleet over to a new daemon: the step after an upgrade, or after a change to [daemon] or
[server]. Under a service, agents keep their processes, screens and open runs. Otherwise they are
stopped, and the enabled ones start again.`,
		Example:           "  sudo apt upgrade harness && harness daemon restart",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		Annotations:       map[string]string{noSkewWarning: "yes"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			daemon, what, err := a.restartDaemon(cmd.Context())
			if err != nil {
				return err
			}
			if other := service.OtherBinary(daemon); other != "" {
				a.warn(daemon.Unit + " runs " + other + "; to make it run this binary: harness daemon install && harness daemon restart")
			}
			if a.json {
				return printJSON(a, daemon)
			}
			return a.done("daemon "+what+" — "+whereDaemonRuns(daemon), ui.Join("version "+daemon.Version, ui.Count(daemon.Harnesses, "harness")))
		},
	}
}

func daemonStatusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "status",
		Short:             "Show the daemon's version, uptime and listeners",
		Example:           "  harness daemon status --json | jq .pid",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			daemon, err := call(cmd.Context(), a, api.Status, api.None{})
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, daemon)
			}
			return a.out.Fields(daemonFields(daemon))
		},
	}
}

func daemonFields(d api.Daemon) *ui.Fields {
	var f ui.Fields
	f.Add("version", d.Version)
	f.Add("proto", d.ProtoVersion)
	f.Add("pid", strconv.Itoa(d.PID))
	f.Add("uptime", ui.Duration(time.Duration(d.UptimeSeconds)*time.Second))
	f.Add("socket", d.Socket)
	if d.Manager == "embedded" {
		f.AddSpan("manager", ui.Warn.Of("embedded: no cgroups, limits, sandbox or journal"))
	} else {
		f.Add("manager", d.Manager)
	}
	f.Add("unit", d.Unit)
	if d.Survives {
		f.AddSpan("survival", ui.Good.Of("agents outlive a crash or restart of the daemon"))
	} else {
		f.AddSpan("survival", ui.Warn.Of("none: agents end with the daemon"))
	}
	f.Add("config", d.Config)
	f.AddSpan("config error", ui.Bad.Of(d.ConfigError))
	f.Add("state", d.StateDir)
	f.Add("log", d.LogDestination)
	f.Add("harnesses", strconv.Itoa(d.Harnesses))
	if d.ProfileResolved != nil && !*d.ProfileResolved {
		f.AddSpan("profile", ui.Warn.Of(d.ActiveProfile+" (no longer in the config)"))
	} else {
		f.Add("profile", d.ActiveProfile)
	}
	f.Add("left down", strings.Join(d.DormantAutostart, ", "))
	if d.SSHAddr != "" {
		f.Add("ssh", ui.Join(d.SSHAddr, ui.Count(d.SSHKeys, "key")))
	}
	if d.WebhookAddr != "" {
		f.Add("webhooks", ui.Join(d.WebhookAddr, "TLS: "+ui.YesNo(d.WebhookTLS)))
	}
	f.Add("metrics", d.MetricsAddr)
	f.Add("api", d.APIAddr)
	if d.Notify != nil {
		f.Add("notify", d.Notify.Command)
	}
	if d.RunLedger != nil {
		f.AddSpan("ledger", ui.Bad.Of(d.RunLedger.LastError))
	}
	return &f
}
