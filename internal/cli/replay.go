package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/reconnect"
	"harness/internal/runner"
	"harness/internal/ui"
)

func replayCommand(a *app) *cobra.Command {
	var rerun bool
	cmd := runVerb(a, &cobra.Command{
		Use:   "replay RUN",
		Short: "Print the recorded events of a run, or run it again",
		Long: `Print what happened in a run, named NAME:ID, and its answer. No model is called, and a live run is
followed to its end. --json prints the events as prompt --json did.

--rerun makes the same request again, as a new run with the exit codes of prompt. For a job it is
trigger --wait, with the run's event.`,
		Example: "  harness replay prompt:12\n  harness replay pr-review:41 --rerun",
	}, api.Run.Ran, func(ctx context.Context, ref api.RunRef) error {
		if rerun {
			return rerunRun(ctx, a, ref)
		}
		return replayRun(ctx, a, ref)
	})
	cmd.Flags().BoolVar(&rerun, "rerun", false, "run it again")
	return cmd
}

func replayRun(ctx context.Context, a *app, ref api.RunRef) error {
	result, files, err := recallRun(ctx, a, ref)
	if err != nil {
		return err
	}
	progress := &progress{app: a, to: a.out}
	each := func(event api.RunEvent) error {
		if event.Type == api.RunStarted && !a.json {
			progress.line(ui.Good.Of("● "), ui.Strong.Of(ref.String()), ui.Faint.Of(" "+event.Time.Local().Format(time.DateTime)))
			if words := strings.Fields(event.Payload.Prompt); len(words) > 0 {
				event.Text = "prompt   " + strings.Join(words, " ")
			}
		}
		return progress.event(event)
	}
	if files != nil {
		err = files.Events(ref, each)
	} else if err = runner.Over(a.daemon).Follow(ctx, ref, each); err == nil && result.Run.Open() {
		result, err = reconnect.Call(ctx, a.daemon, api.AwaitResult, ref)
	}
	if err != nil {
		return err
	}
	result.SchemaError = "" // whatever the answer was, it is what happened
	return progress.answer(result)
}

func rerunRun(ctx context.Context, a *app, ref api.RunRef) error {
	result, err := callStarting(ctx, a, api.ShowRun, ref)
	if err != nil {
		return err
	}
	if result.Run.Trigger.OnDemand() {
		return ask(ctx, a, api.RunRequest{Rerun: &ref, Env: os.Environ()}, false)
	}
	request := api.TriggerRequest{Name: ref.Name}
	if result.Run.Source != "" {
		layout, err := a.layout()
		if err != nil {
			return err
		}
		if request.Event, err = os.ReadFile(layout.Run(ref.Name, ref.ID, paths.RunEvent)); errors.Is(err, fs.ErrNotExist) {
			return problem.Newf(api.CodeRunPruned, "the event of %s is not kept here", ref).Fix("run the job without it: harness trigger " + ref.Name)
		} else if err != nil {
			return err
		}
	}
	triggered, err := call(ctx, a, api.Trigger, request)
	if err != nil {
		return err
	} else if triggered.Decision == api.Skipped {
		return exitError{exitSkipped, errors.New(ref.Name + " was skipped: " + whyEnded(triggered.Run))}
	}
	return awaitTriggered(ctx, a, triggered)
}
