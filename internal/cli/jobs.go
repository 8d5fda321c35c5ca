package cli

import (
	"cmp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/ui"
)

func jobsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "Show scheduled and triggered harnesses",
		Long:  "Show every harness with a schedule or triggers: what fires it, when it runs next, and how it last went.",
		Example: `  harness jobs
  harness jobs --json | jq -r '.[] | select(.consecutive_failures > 2).name'`,
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			table := func(jobs []api.Job) *ui.Table { return jobTable(jobs, time.Now()) }
			if a.allHosts {
				return survey[api.Job]{ask: asking(api.Jobs, api.None{}), table: table, none: "no jobs"}.run(cmd.Context(), a)
			}
			jobs, err := call(cmd.Context(), a, api.Jobs, api.None{})
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, jobs)
			case len(jobs) == 0:
				return a.nothing("no jobs", "give a harness a schedule or triggers")
			}
			return a.out.Table(table(jobs))
		},
	}
	a.offerAllHosts(cmd)
	return cmd
}

func jobTable(jobs []api.Job, now time.Time) *ui.Table {
	table := ui.NewTable(
		ui.Column{Title: "NAME"}, ui.Column{Title: "STATE"}, ui.Column{Title: "SCHEDULE", Min: 15, Drop: 2},
		ui.Column{Title: "TRIGGERS", Min: 20, Drop: 3}, ui.Column{Title: "NEXT"}, ui.Column{Title: "LAST RUN", Min: 14},
		ui.Column{Title: "FAILURES", Right: true, Drop: 1},
	)
	for _, job := range jobs {
		label := cmp.Or(job.Label, string(job.State))
		h := &api.Harness{State: job.State, Schedule: job.Schedule, Triggers: job.Triggers, NextRun: job.NextRun, ScheduleSuppressed: label == "disarmed"}
		state := ui.Glyph(h) + " " + label
		if job.Running != nil {
			state += " #" + strconv.FormatInt(job.Running.ID, 10)
		}
		if job.Queued > 0 {
			state += " +" + strconv.Itoa(job.Queued) + " queued"
		}
		var last ui.Span
		if run := job.LastRun; run != nil {
			last = ui.Outcome(run)
			last.Text = "#" + strconv.FormatInt(run.ID, 10) + " " + last.Text + " " + ui.Relative(run.StartedAt, now)
		}
		failures := ui.Plain.Of(strconv.Itoa(job.ConsecutiveFailures))
		if job.ConsecutiveFailures > 0 {
			failures.Tone = ui.Bad
		}
		table.Row(ui.Strong.Of(job.Name), ui.LabelTone(label).Of(state), ui.Plain.Of(cmp.Or(job.Cadence, job.Schedule)),
			ui.Plain.Of(ui.TriggerStates(job.Triggers)), ui.Plain.Of(ui.Next(h, now)), last, failures)
	}
	return table
}
