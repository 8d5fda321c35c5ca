package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"crypto/rand"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/reconnect"
)

// lifecycle is start, stop or restart, as typed.
type lifecycle struct {
	verb        api.Verb
	op          api.Op[api.LifecycleRequest, api.Transition]
	doing, done string
	all         bool
	request     api.LifecycleRequest
}

const freshUsage = "begin a new conversation instead of resuming the last"

func startCommand(a *app) *cobra.Command {
	l := &lifecycle{verb: api.VerbStart, op: api.Start, doing: "starting", done: "started"}
	cmd := l.command(a, &cobra.Command{
		Short: "Start a harness and keep it running",
		Long: `Start a harness, and keep it enabled across reboots. On a job, re-arm the schedule and run it now.
Outside its operating hours a harness runs on a lease. The daemon is started if need be.`,
		Example: `  harness start reviewer
  harness start reviewer --for 3h
  harness start --all`,
	})
	cmd.Flags().DurationVar(&l.request.For, "for", 0, "the `LENGTH` of a lease outside operating hours (default 1h)")
	cmd.Flags().BoolVar(&l.request.OverBudget, "over-budget", false, overBudgetUsage)
	cmd.Flags().BoolVar(&l.request.Fresh, "fresh", false, freshUsage)
	return cmd
}

func stopCommand(a *app) *cobra.Command {
	l := &lifecycle{verb: api.VerbStop, op: api.Stop, doing: "stopping", done: "stopped"}
	cmd := l.command(a, &cobra.Command{
		Short: "Stop a harness and keep it stopped",
		Long: `Stop a harness and every process it started: SIGTERM, then SIGKILL after stop_grace.
It stays down until it is started. On a job, cancel the run and disarm the schedule.`,
		Example: `  harness stop reviewer
  harness stop reviewer --graceful=2m
  harness stop --all`,
	})
	gracefulFlag(cmd, &l.request.Graceful, &l.request.Cap)
	return cmd
}

func restartCommand(a *app) *cobra.Command {
	l := &lifecycle{verb: api.VerbRestart, op: api.Restart, doing: "restarting", done: "restarted"}
	cmd := l.command(a, &cobra.Command{
		Short: "Stop a harness and start it again",
		Long:  "Stop a harness and start it with its current config. This also clears a failed state.",
		Example: `  harness restart reviewer
  harness restart --all --graceful`,
	})
	gracefulFlag(cmd, &l.request.Graceful, &l.request.Cap)
	cmd.Flags().BoolVar(&l.request.OverBudget, "over-budget", false, overBudgetUsage)
	cmd.Flags().BoolVar(&l.request.Fresh, "fresh", false, freshUsage)
	return cmd
}

const overBudgetUsage = "admit it once although its budget is spent"

func (l *lifecycle) command(a *app, cmd *cobra.Command) *cobra.Command {
	cmd.Use = string(l.verb) + " NAME... | --all"
	cmd.ValidArgsFunction = a.completeNames(nil)
	cmd.Flags().BoolVarP(&l.all, "all", "a", false, "every harness, in every project")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		isDuration := func(arg string) bool { d, err := time.ParseDuration(arg); return err == nil && d > 0 }
		switch {
		case cmd.Flags().Changed("for") && l.request.For <= 0:
			return errors.New("--for must be longer than zero")
		case l.request.Graceful && l.request.Cap == 0 && slices.ContainsFunc(args, isDuration):
			return errors.New("write the cap with an equals sign, as in --graceful=2m")
		case l.all && len(args) > 0:
			return errors.New("give names or --all, not both")
		case !l.all && len(args) == 0:
			return fmt.Errorf("%s needs NAME or --all", cmd.CommandPath())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l.request.Key = rand.Text()
		run := func() error { return l.runNamed(cmd.Context(), a, args) }
		if l.all {
			run = func() error { return l.runAll(cmd.Context(), a) }
		}
		if l.verb == api.VerbStop {
			return run()
		}
		return a.withDaemon(cmd.Context(), run)
	}
	return cmd
}

func (l *lifecycle) progress(what string) string {
	if l.request.Graceful {
		return l.doing + " " + what + " · waiting for the turn to end"
	}
	return l.doing + " " + what
}

// runNamed goes on past a harness that is refused, as systemctl does.
func (l *lifecycle) runNamed(ctx context.Context, a *app, names []string) error {
	var harnesses []api.Harness
	var failed error
	for _, name := range names {
		transition, err := l.apply(ctx, a, name)
		switch {
		case err != nil && (len(names) == 1 || ctx.Err() != nil || problem.Is(err, api.CodeDaemonDown)):
			return err
		case err != nil:
			a.report(problem.From(err))
			failed = exitError{code: exitFailure}
			continue
		case !a.json:
			if err := a.printTransition(transition, l.done); err != nil {
				return err
			}
		}
		a.warnOnce(transition.Warnings)
		harnesses = append(harnesses, transition.Harness)
	}
	if a.json && len(names) == 1 {
		return printJSON(a, harnesses[0])
	} else if a.json {
		return errors.Join(printJSON(a, harnesses), failed)
	}
	return failed
}

func (l *lifecycle) apply(ctx context.Context, a *app, name string) (transition api.Transition, err error) {
	request := l.request
	if request.Name, err = a.qualify(ctx, name); err != nil {
		return api.Transition{}, err
	}
	defer a.spin(l.progress(request.Name)).Stop()
	err = l.persist(ctx, a, func() (err error) {
		transition, err = call(ctx, a, l.op, request)
		return err
	})
	return transition, err
}

// persist sees a graceful verb through a daemon restart, which its close outlives too.
func (l *lifecycle) persist(ctx context.Context, a *app, ask func() error) error {
	client, err := a.client()
	if err != nil {
		return err
	} else if !l.request.Graceful {
		return ask()
	}
	return reconnect.Through(ctx, client, ask)
}
