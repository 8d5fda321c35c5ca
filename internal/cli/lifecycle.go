package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/reconnect"
	"harness/internal/ui"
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

func (l *lifecycle) apply(ctx context.Context, a *app, name string) (_ api.Transition, err error) {
	request := l.request
	if request.Name, err = a.qualify(ctx, name); err != nil {
		return api.Transition{}, err
	}
	defer a.spin(l.progress(request.Name)).Stop()
	if l.verb != api.VerbStop || !request.Graceful {
		return call(ctx, a, l.op, request)
	}
	// A drain outlives the daemon, and asking again does not move its deadline.
	client, err := a.client()
	if err != nil {
		return api.Transition{}, err
	}
	return reconnect.Call(ctx, client, l.op, request)
}

func (l *lifecycle) runAll(ctx context.Context, a *app) error {
	spinner := a.spin(l.progress("every harness"))
	defer spinner.Stop()
	var (
		order, pending, warnings []string
		settled                  []api.Harness
		refused                  int
	)
	began := time.Now()
	err := follow(ctx, a, api.All, api.AllRequest{Verb: l.verb, LifecycleRequest: l.request}, func(p api.Progress) error {
		if p.Done == nil {
			order, pending = p.Names, slices.Clone(p.Names)
			spinner.Set(l.progress(settledBar(len(order), pending)))
			return nil
		}
		pending = slices.DeleteFunc(pending, func(name string) bool { return name == p.Done.Harness.Name })
		settled, warnings = append(settled, p.Done.Harness), append(warnings, p.Done.Warnings...)
		spinner.Set(l.progress(settledBar(len(order), pending)))
		if p.Error != nil {
			refused++
		}
		return spinner.Above(func() error { return a.printProgress(p) })
	})
	if spinner.Stop(); err != nil {
		return err
	}
	a.warnOnce(warnings)
	switch {
	case a.json:
		slices.SortFunc(settled, func(x, y api.Harness) int { return slices.Index(order, x.Name) - slices.Index(order, y.Name) })
		err = printJSON(a, settled)
	case len(order) == 0:
		err = a.nothing("no harnesses", "harness init")
	case a.out.Terminal:
		err = a.out.Line(ui.Faint.Of(fmt.Sprintf("%s %d of %d in %s", l.done, len(settled)-refused, len(order), ui.Duration(time.Since(began)))))
	}
	if err == nil && refused > 0 {
		return exitError{code: exitFailure}
	}
	return err
}

// settledBar shows how many have settled, and names the first few that have not.
func settledBar(total int, pending []string) string {
	return progressBar(total-len(pending), total, ui.Join(pending[:min(len(pending), 8)]...))
}

func progressBar(done, total int, caption string) string {
	bar := []rune("────────────────────")
	for i := range done * len(bar) / max(total, 1) {
		bar[i] = '█'
	}
	return fmt.Sprintf("%s %d/%d  %s", string(bar), done, total, caption)
}

func (a *app) printProgress(p api.Progress) error {
	h := &p.Done.Harness
	switch {
	case p.Error != nil && a.errs.Terminal && !a.json:
		return a.errs.Line(ui.Bad.Of("✖ "), ui.Strong.Of(h.Name), ui.Plain.Of("  "+ui.Join(strings.TrimPrefix(p.Error.Message, h.Name+" "), p.Error.Hint)))
	case p.Error != nil:
		a.report(p.Error)
		return nil
	case a.json:
		return nil
	}
	return a.out.Line(transitionLine(string(p.Done.From), h, a.out.Terminal)...)
}

// transitionLine is "● name → running". A terminal also sees where it came from, and labels for states.
func transitionLine(from string, h *api.Harness, terminal bool) []ui.Span {
	if !terminal {
		return []ui.Span{ui.Plain.Of(ui.StateGlyph(h.State) + " " + h.Name + " → " + string(h.State))}
	}
	label := h.Label()
	if from != "" && from != label {
		from += " → "
	} else {
		from = ""
	}
	tone := ui.LabelTone(label)
	return []ui.Span{tone.Of(ui.Glyph(h) + " "), ui.Strong.Of(h.Name), ui.Faint.Of("  " + from), tone.Of(label)}
}

func (a *app) printTransition(t api.Transition, done string) error {
	h := &t.Harness
	text := a.out.Theme.Line(transitionLine(string(t.From), h, a.out.Terminal)...) + "\n"
	if !a.out.Terminal {
		return a.out.Print(text)
	}
	facts := []string{done}
	if h.PID > 0 {
		facts = append(facts, "pid "+strconv.Itoa(h.PID))
	}
	if h.RestartCount > 0 {
		facts = append(facts, ui.Count(h.RestartCount, "restart"))
	}
	text += a.out.Theme.Line(ui.Faint.Of("  "+ui.Join(append(facts, ui.Next(h, time.Now()), h.Description)...))) + "\n"
	if troubled(h) {
		text += a.out.Theme.Line(ui.Accent.Of("  → see why: harness logs "+a.commandName(h))) + "\n"
	}
	return a.out.Print(text)
}

// graceful is the flag --graceful[=CAP].
type graceful struct {
	on  *bool
	cap *time.Duration
}

func gracefulFlag(cmd *cobra.Command, on *bool, limit *time.Duration) {
	const usage = "let the agent's turn end first, for at most hours_shutdown_timeout or --graceful=CAP"
	cmd.Flags().VarPF(graceful{on, limit}, "graceful", "", usage).NoOptDefVal = "true"
}

func (graceful) Type() string     { return "bool" }
func (g graceful) String() string { return strconv.FormatBool(*g.on) }

func (g graceful) Set(text string) (err error) {
	if *g.on = text != "false"; text == "true" || text == "false" {
		return nil
	}
	if *g.cap, err = time.ParseDuration(text); err != nil || *g.cap <= 0 {
		return errors.New("the cap is a duration such as 90s or 5m")
	}
	return nil
}
