package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/history"
	"harness/internal/ondemand"
	"harness/internal/reconnect"
	"harness/internal/ui"
	"harness/ledger"
)

func parseRun(typed string) (api.RunRef, error) {
	ref, err := api.ParseRunRef(strings.TrimPrefix(typed, "/"))
	if err != nil {
		return ref, usageError{err}
	}
	return ref, nil
}

// completeRun completes a first argument with the recent runs that keep accepts.
func (a *app) completeRun(keep func(api.Run) bool) cobra.CompletionFunc {
	return firstOnly(completeWith(func(ctx context.Context) (names []cobra.Completion) {
		page, _ := call(ctx, a, api.Runs, api.RunsRequest{}) // no daemon, no names
		for _, run := range page.Runs {
			if keep(run) {
				names = append(names, cobra.CompletionWithDesc(ui.Clean(api.RefOf(run).String()), string(run.Outcome)))
			}
		}
		return names
	}))
}

// runVerb is a verb whose one argument is a run.
func runVerb(a *app, cmd *cobra.Command, keep func(api.Run) bool, do func(context.Context, api.RunRef) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = needs("RUN"), a.completeRun(keep)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ref, err := parseRun(args[0])
		if err != nil {
			return err
		}
		return do(cmd.Context(), ref)
	}
	return cmd
}

// recallRun asks the daemon for a run or, if none runs, reads the files. It returns them too in that case.
func recallRun(ctx context.Context, a *app, ref api.RunRef) (result api.RunResult, files *ondemand.Archive, err error) {
	result, _, err = recall(ctx, a, api.ShowRun, func(h *history.History, ctx context.Context, ref api.RunRef) (api.RunResult, error) {
		layout, _ := a.layout() // recall has had it
		files = &ondemand.Archive{Layout: layout, History: h}
		return files.Show(ctx, ref)
	}, ref)
	return result, files, err
}

func showCommand(a *app) *cobra.Command {
	return runVerb(a, &cobra.Command{
		Use:     "show RUN",
		Short:   "Show one run, with its prompt and answer",
		Long:    "Show any run, named NAME:ID as harness runs lists it. It works with no daemon.",
		Example: "  harness show nightly:41\n  harness show prompt:12 --json | jq -r .answer",
	}, func(api.Run) bool { return true }, func(ctx context.Context, ref api.RunRef) error {
		result, _, err := recallRun(ctx, a, ref)
		if err != nil {
			return err
		} else if a.json {
			return printJSON(a, result)
		}
		return errors.Join(a.out.Fields(runFields(result, time.Now())), a.printSection("prompt", result.Prompt),
			a.printSection("answer", cmp.Or(string(result.Structured), result.Answer)), a.printSection("output", result.Output))
	})
}

func runFields(result api.RunResult, now time.Time) *ui.Fields {
	var f ui.Fields
	run := &result.Run
	f.AddSpan("run", ui.Strong.Of(api.RefOf(*run).String()))
	f.AddSpan("outcome", ui.Outcome(run))
	f.Add("why", whyEnded(run))
	f.Add("trigger", ui.Join(string(run.Trigger), run.Source))
	f.Add("continues", run.Parent)
	f.Add("started", run.StartedAt.In(now.Location()).Format(time.DateTime))
	if run.Open() {
		f.Add("duration", ui.Since(run.StartedAt, now))
	} else if run.DurationMS > 0 {
		f.Add("duration", ui.Millis(run.DurationMS))
	}
	if run.ExitCode != nil {
		f.Add("exit", cmp.Or(run.Signal, strconv.Itoa(*run.ExitCode)))
	}
	f.Add("command", config.ShellLine(result.Argv))
	f.Add("agent", ui.Join(run.Agent, run.MainModel()))
	f.Add("workdir", run.Workdir)
	f.Add("tokens", tokenCell(run.Tokens))
	f.Add("cost", costCell(run))
	f.AddSpan("denied", ui.Warn.Of(strings.Join(run.Denied, ", ")))
	f.AddSpan("schema", ui.Warn.Of(result.SchemaError))
	for _, session := range run.Sessions {
		f.Add("session", session.ID)
	}
	f.Add("trace", run.TraceURL)
	if result.Pruned {
		f.AddSpan("files", ui.Faint.Of("pruned"))
	} else if run.HasLog {
		f.Add("log", run.Log)
	}
	return &f
}

// printSection prints text under a heading, unless it is empty.
func (a *app) printSection(title, text string) error {
	if text == "" {
		return nil
	}
	return a.out.Print("\n" + a.out.Theme.Line(ui.Strong.Of(title)) + "\n" + endLine(ui.CleanLines(text)))
}

func cancelCommand(a *app) *cobra.Command {
	return runVerb(a, &cobra.Command{
		Use:   "cancel RUN",
		Short: "End one run",
		Long: `End a live run, named NAME:ID, and wait until it is gone. A job keeps its schedule; for a resident
this is stop. A run that has ended is left as it is.`,
		Example: "  harness cancel nightly:41",
	}, api.Run.Open, func(ctx context.Context, ref api.RunRef) error {
		client, err := a.client()
		if err != nil {
			return err
		}
		result, err := reconnect.Call(ctx, client, api.CancelRun, ref)
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a, result.Run)
		case result.Run.Outcome != ledger.Cancelled:
			return a.done(ref.String()+" had already ended: "+string(result.Run.Outcome), "")
		}
		return a.done(ref.String()+" cancelled", "")
	})
}
