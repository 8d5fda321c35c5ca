// Package cli is the command line: one file per verb or family, each a thin client of the daemon.
package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"harness/internal/api"
)

// group is a heading of the help and the verbs under it.
type group struct {
	title string
	verbs []verb
}

type verb struct {
	name    string
	command func(*app) *cobra.Command
}

func groups() []group {
	return []group{
		{"See the fleet", []verb{
			{"list", listCommand},
			{"ps", psCommand},
			{"describe", describeCommand},
			{"logs", logsCommand},
			{"events", eventsCommand},
		}},
		{"Start and stop", []verb{
			{"start", startCommand},
			{"stop", stopCommand},
			{"restart", restartCommand},
			{"pause", pauseCommand},
			{"unpause", unpauseCommand},
			{"drain", drainCommand},
			{"undrain", undrainCommand},
			{"up", upCommand},
			{"down", downCommand},
			{"rm", rmCommand},
		}},
		{"Work with a terminal", []verb{
			{"run", runCommand},
			{"attach", attachCommand},
			{"capture", captureCommand},
			{"send", sendCommand},
			{"wait", waitCommand},
		}},
		{"Ask an agent", []verb{
			{"prompt", promptCommand},
			{"continue", continueCommand},
			{"show", showCommand},
			{"replay", replayCommand},
			{"cancel", cancelCommand},
			{"workflow", workflowCommand},
			{"suite", suiteCommand},
		}},
		{"Jobs and history", []verb{
			{"jobs", jobsCommand},
			{"runs", runsCommand},
			{"stats", statsCommand},
			{"trigger", triggerCommand},
			{"triggers", triggersCommand},
			{"enqueue", enqueueCommand},
		}},
		{"Configure", []verb{
			{"plan", planCommand},
			{"init", initCommand},
			{"check", checkCommand},
			{"reload", reloadCommand},
			{"profiles", profilesCommand},
			{"use-profile", useProfileCommand},
		}},
		{"Agent packages", []verb{
			{"stable", stableCommand},
			{"agent", agentCommand},
		}},
		{"Operate", []verb{
			{"daemon", daemonCommand},
			{"doctor", doctorCommand},
			{"metrics", metricsCommand},
			{"mcp", mcpCommand},
			{"auth", authCommand},
		}},
	}
}

// Main runs one command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends a verb that is deaf to the first
	return newApp().execute(ctx, args)
}

// Command is the whole tree of verbs, for generating manual pages.
func Command() *cobra.Command { return rootCommand(newApp()) }

func (a *app) execute(ctx context.Context, args []string) int {
	a.args = args
	root := rootCommand(a)
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args for nil
	root.SetOut(a.out)
	root.SetErr(a.errs)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.parsed {
		a.json = a.json || slices.Contains(args, "--json")
		err = usageError{err}
	}
	if a.link != nil {
		a.link.Close()
	}
	a.warnOfSkew(cmd)
	return a.finish(ctx, cmd, err)
}

func rootCommand(a *app) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "harness",
		Short: "systemctl for AI agents",
		Long: `harness runs agent CLIs and other terminal programs as systemd user units: restarted when
they fail, fired by schedules and events, and always there to attach to.`,
		Example: `  harness init              # write a starter harness.toml
  harness start --all       # start everything in it, and the daemon if need be
  harness attach NAME       # take over a terminal; Ctrl-b d leaves it running
  harness run claude        # a throw-away session in this directory`,
		Version:           api.Version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.accept(cmd) },
		RunE:              func(cmd *cobra.Command, _ []string) error { return runBare(cmd.Context(), a) },
	}
	root.SetUsageFunc(withPlainSwitches(root.UsageFunc()))
	flags := root.PersistentFlags()
	flags.StringVar(&a.socketFlag, "socket", "", "the daemon's socket `PATH` (default $XDG_RUNTIME_DIR/harness.sock)")
	flags.StringVar(&a.configFlag, "config", "", "the global config `FILE` (default ~/.config/harness/harness.toml)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	hostFlag(a, root)
	// Building every verb would add a tenth to the time of a quick one.
	for _, group := range groups() {
		for _, verb := range group.verbs {
			if len(a.args) > 0 && a.args[0] == verb.name {
				root.CompletionOptions.DisableDefaultCmd = true
				root.AddCommand(verb.command(a))
				return root
			}
		}
	}
	root.AddCommand(bridgeCommand(a))
	for _, group := range groups() {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, verb := range group.verbs {
			cmd := verb.command(a)
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

// withPlainSwitches keeps pflag from writing [=true|false] after each switch.
func withPlainSwitches(usage func(*cobra.Command) error) func(*cobra.Command) error {
	return func(cmd *cobra.Command) error {
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if flag.Value.Type() == "bool" {
					flag.Value = struct{ pflag.Value }{flag.Value}
				}
			})
		}
		return usage(cmd)
	}
}
