package cli

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
	"harness/internal/reconnect"
	"harness/internal/ui"
)

func triggerCommand(a *app) *cobra.Command {
	var wait, overBudget bool
	var eventFile string
	cmd := &cobra.Command{
		Use:   "trigger NAME",
		Short: "Run a job now",
		Long: `Run a job now, as a firing would: on_overlap and budgets apply, and a disarmed schedule stays so.

--wait prints the run's output and exits with its exit code: 124 if it timed out, 75 if it was
skipped. It carries on across a daemon restart. Ctrl-C ends the wait and not the run.`,
		Example: `  harness trigger nightly --wait
  harness trigger pr-review --event ~/.local/state/harness/jobs/pr-review/41.event.json`,
		Args:              needs("NAME"),
		ValidArgsFunction: firstOnly(completeWith(a.jobNames)),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx, request := cmd.Context(), api.TriggerRequest{Name: strings.TrimPrefix(args[0], "/"), OverBudget: overBudget}
			if cmd.Flags().Changed("event") {
				if request.Event, err = a.readEvent(ctx, eventFile); err != nil {
					return err
				}
			}
			triggered, err := callStarting(ctx, a, api.Trigger, request)
			switch {
			case err != nil:
				return err
			case wait && triggered.Decision != api.Skipped:
				return awaitTriggered(ctx, a, triggered)
			case a.json:
				err = printJSON(a, triggered)
			default:
				err = a.out.Line(decisionLine(triggered)...)
			}
			if err == nil && wait {
				return exitError{code: exitSkipped}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "print the run's output and exit with its exit code")
	cmd.Flags().BoolVar(&overBudget, "over-budget", false, overBudgetUsage)
	cmd.Flags().StringVar(&eventFile, "event", "", "replay the event in `FILE`, or - for stdin")
	return cmd
}

func (a *app) jobNames(ctx context.Context) (names []cobra.Completion) {
	jobs, _ := call(ctx, a, api.Jobs, api.None{}) // no daemon, no names
	for _, job := range jobs {
		names = append(names, cobra.CompletionWithDesc(ui.Clean(job.Name), ui.Clean(job.Description)))
	}
	return names
}

func (a *app) readEvent(ctx context.Context, path string) (event json.RawMessage, err error) {
	data, err := a.readInput(ctx, path, api.MaxRequestBytes-1<<20)
	if err == nil {
		err = json.Unmarshal([]byte(tomldoc.DecodeText(data)), &event)
	}
	if err != nil && ctx.Err() == nil {
		return nil, problem.Newf(api.CodeInvalidEvent, "--event %s: %v", path, err).Fix("give it a run's ID.event.json, from the jobs folder of the state directory")
	}
	return event, err
}

func decisionLine(t api.Triggered) []ui.Span {
	glyph, text := ui.Good.Of("● "), string(t.Decision)
	if t.Run != nil {
		text += " " + runNumber(t.Run.ID)
	}
	switch t.Decision {
	case api.Queued:
		glyph = ui.Busy.Of("◌ ")
	case api.Skipped:
		if glyph = ui.Warn.Of("○ "); t.Run != nil {
			text = ui.Join(text, whyEnded(t.Run))
		}
	}
	return []ui.Span{glyph, ui.Strong.Of(t.Name), ui.Plain.Of(" → " + text)}
}

// awaitTriggered follows exactly the run that a trigger made. Only the run's output goes to stdout.
func awaitTriggered(ctx context.Context, a *app, t api.Triggered) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	await := api.AwaitRequest{Name: t.Name, Firing: t.Firing}
	if t.Run != nil {
		await.RunID = t.Run.ID
	}
	if !a.json {
		_ = a.errs.Line(decisionLine(t)...) // progress only
		if t.Run == nil {
			run, err := reconnect.Call(ctx, client, api.AwaitRun, api.AwaitRequest{Name: t.Name, Firing: t.Firing, Started: true})
			if err != nil {
				return err
			}
			await.RunID = run.ID
		}
		if err := followRun(ctx, a, client, t.Name, await.RunID); ctx.Err() != nil || problem.Is(err, api.CodeDaemonDown) {
			return err
		} else if err != nil {
			a.warn("cannot show the run's output: " + err.Error()) // its exit code still matters
		}
	}
	run, err := reconnect.Call(ctx, client, api.AwaitRun, await)
	if err != nil {
		return err
	}
	if !a.json {
		_ = a.errs.Line(resultLine(t.Name, &run, runNumber(run.ID))...) // the exit code says the same
	} else if err := printJSON(a, run); err != nil {
		return err
	}
	if code := runExitCode(&run); code != 0 {
		return exitError{code: code}
	}
	return nil
}

// followRun prints a run's output until it ends. A new daemon sends it from the top, so what was printed is skipped.
func followRun(ctx context.Context, a *app, client *api.Client, name string, id int64) error {
	printed := 0
	return reconnect.Through(ctx, client, func() error {
		skip := printed
		return api.FollowLogs.Follow(ctx, client, api.LogsRequest{Name: name, Run: id, Lines: api.AllLines}, func(reply api.LogsReply) error {
			for _, notice := range reply.Notices {
				a.note(notice)
			}
			seen := min(skip, len(reply.Text))
			skip, printed = skip-seen, printed+len(reply.Text)-seen
			return printRunOutput(a, reply.Text[seen:], id)
		})
	})
}

// printRunOutput keeps the supervisor's own lines off stdout. Those of the start and the end are already said.
func printRunOutput(a *app, text string, id int64) error {
	var output strings.Builder
	own := "run " + strconv.FormatInt(id, 10)
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, "[harness "); ok {
			stamp, note, _ := strings.Cut(strings.TrimSpace(rest), "] ")
			if _, err := time.Parse(time.RFC3339, stamp); err == nil {
				if !strings.HasPrefix(note, own+" started") && !strings.HasPrefix(note, own+" ended") {
					a.note(note)
				}
				continue
			}
		}
		output.WriteString(line)
	}
	return a.out.Print(output.String())
}
