// Package cli is the command line: one file per verb or family, each a thin client of the daemon.
package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"

	"harness/internal/api"
)

// group is a heading of the help and the verbs under it.
type group struct {
	title string
	verbs []*cobra.Command
}

func groups(a *app) []group {
	return []group{
		{"See the fleet", []*cobra.Command{
			listCommand(a),
			psCommand(a),
			describeCommand(a),
			logsCommand(a),
			eventsCommand(a),
		}},
		{"Start and stop", []*cobra.Command{
			startCommand(a),
			stopCommand(a),
			restartCommand(a),
			pauseCommand(a),
			unpauseCommand(a),
			drainCommand(a),
			undrainCommand(a),
			upCommand(a),
			downCommand(a),
			rmCommand(a),
		}},
		{"Work with a terminal", []*cobra.Command{
			runCommand(a),
			attachCommand(a),
			captureCommand(a),
			sendCommand(a),
			waitCommand(a),
		}},
		{"Ask an agent", []*cobra.Command{
			promptCommand(a),
			continueCommand(a),
			showCommand(a),
			replayCommand(a),
			cancelCommand(a),
			workflowCommand(a),
			suiteCommand(a),
		}},
		{"Jobs and history", []*cobra.Command{
			jobsCommand(a),
			runsCommand(a),
			statsCommand(a),
			triggerCommand(a),
			triggersCommand(a),
			enqueueCommand(a),
		}},
		{"Configure", []*cobra.Command{
			planCommand(a),
			initCommand(a),
			checkCommand(a),
			reloadCommand(a),
			profilesCommand(a),
			useProfileCommand(a),
		}},
		{"Agent packages", []*cobra.Command{
			stableCommand(a),
			agentCommand(a),
		}},
		{"Operate", []*cobra.Command{
			daemonCommand(a),
			doctorCommand(a),
			metricsCommand(a),
			mcpCommand(a),
			authCommand(a),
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
	flags := root.PersistentFlags()
	flags.StringVar(&a.socketFlag, "socket", "", "the daemon's socket `PATH` (default $XDG_RUNTIME_DIR/harness.sock)")
	flags.StringVar(&a.configFlag, "config", "", "the global config `FILE` (default ~/.config/harness/harness.toml)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	hostFlag(a, root)
	root.AddCommand(bridgeCommand(a))
	for _, group := range groups(a) {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, verb := range group.verbs {
			verb.GroupID = group.title
			root.AddCommand(verb)
		}
	}
	return root
}
