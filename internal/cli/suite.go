package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/runner"
	"harness/internal/suite"
	"harness/internal/ui"
)

func suiteCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suite",
		Short: "Repeat tasks, to compare models and prompts",
		Long: `A suite is a TOML file of tasks, each a prompt and a command that checks the result. Every task
runs once for each seed, in a fresh directory.`,
		Example: `  harness suite run suite.toml --output runs/small --set model=haiku
  harness suite run suite.toml --output runs/large --set model=opus
  harness suite report runs/small runs/large`,
		Args: needs(),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(suiteRunCommand(a), suiteInspectCommand(a), suiteListCommand(a), suiteReportCommand(a))
	return cmd
}

func suiteRunCommand(a *app) *cobra.Command {
	var o suite.Options
	var seeds string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run FILE --output DIR",
		Short: "Run a suite's episodes, or resume them",
		Long: `Run every episode that the output does not hold yet. No finished episode runs again, one that is
still running is rejoined, and settings other than the output's are refused.

Exit status: 0 every episode has a verdict, pass or fail; 3 some ended in an error; 4 some did not
end; 5 the cost cap held some back; 130 Ctrl-C, which cancels those under way.`,
		Example: `  harness suite run suite.toml --output runs/a --seeds 1-10 --workers 4
  harness suite run --resume runs/a --rerun-errors`,
		Args: needs("[FILE]"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 && o.Resume && o.Output == "" {
				o.Output = args[0]
			} else if len(args) > 0 {
				o.File = args[0]
			}
			changed := cmd.Flags().Changed
			switch validCap := o.MaxTotalCostUSD > 0 && o.MaxTotalCostUSD <= 1e9; {
			case o.Output == "" || o.File == "" && !o.Resume:
				return usagef("%s needs FILE and --output DIR, or --resume DIR", cmd.CommandPath())
			case changed("workers") && (o.Workers < 1 || o.Workers > suite.MaxWorkers):
				return usagef("--workers must be from 1 to %d", suite.MaxWorkers)
			case changed("max-total-cost-usd") && !validCap:
				return usagef("--max-total-cost-usd must be more than 0")
			case changed("tasks") && len(o.Tasks) == 0:
				return usagef("--tasks names no task")
			case changed("seeds"):
				if o.Seeds, err = suite.ParseSeeds(seeds); err != nil {
					return usagef("--seeds: %w", err)
				}
			}
			o.Env = os.Environ()
			return runSuite(cmd.Context(), a, o, dryRun)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.Output, "output", "o", "", "the `DIR` that holds the results")
	flags.StringSliceVar(&o.Tasks, "tasks", nil, "only these `NAMES` of tasks or groups, parted by commas")
	flags.StringVar(&seeds, "seeds", "", "these `SEEDS`, such as 1-4,9")
	flags.StringArrayVar(&o.Sets, "set", nil, "change the file for this run: `KEY=VALUE`; may repeat")
	flags.IntVar(&o.Workers, "workers", 0, "run `N` episodes at once (default 1)")
	flags.Float64Var(&o.MaxTotalCostUSD, "max-total-cost-usd", 0, "start no episode once this run has spent `USD`")
	flags.BoolVar(&dryRun, "dry-run", false, "say what would run, and write nothing")
	flags.BoolVar(&o.Resume, "resume", false, "repeat the command line that the output recorded")
	flags.BoolVar(&o.RerunErrors, "rerun-errors", false, "run again the episodes that ended in an error")
	return cmd
}

func runSuite(ctx context.Context, a *app, o suite.Options, dryRun bool) error {
	plan, err := suite.Prepare(o)
	if err != nil {
		return err
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	daemon := runner.Over(client)
	if dryRun { // it starts no daemon, since that would start the fleet
		if err := plan.Vet(ctx, daemon); err != nil {
			return err
		}
		return previewSuite(a, plan)
	}
	if err := a.withDaemon(ctx, func() error { return plan.Vet(ctx, daemon) }); err != nil {
		return err
	}
	bar := new(ui.Output).Spin("")
	if !a.json {
		bar = a.errs.Spin("")
	}
	outcome, err := plan.Run(ctx, daemon, func(p suite.Progress) {
		bar.Set(progressBar(p.Finished, p.Total, ui.Join(fmt.Sprintf("%d passed", p.Succeeded), ui.Dollars(p.SpentUSD))))
		if e := p.Latest; e != nil && !a.json {
			_ = bar.Above(func() error { return a.errs.Line(episodeLine(e)...) }) // progress only
		}
	})
	if bar.Stop(); err != nil {
		return err
	}
	if a.json {
		outcome.SchemaVersion = 0 // printJSON adds it
		err = printJSON(a, outcome)
	} else {
		err = printOutcome(a, &outcome)
	}
	if err == nil && outcome.ExitCode != 0 {
		return exitError{code: outcome.ExitCode}
	}
	return err
}

func episodeLine(e *suite.Episode) []ui.Span {
	verdict := episodeVerdict(e)
	return []ui.Span{verdict, ui.Strong.Of(" " + e.String()), ui.Faint.Of("  " + ui.Join(ui.Millis(e.DurationMS), dollarsOrNothing(e.CostUSD), episodeDetail(e)))}
}

func printOutcome(a *app, o *suite.Outcome) error {
	for _, failure := range o.WorkerFailures {
		a.warnOnce([]string{"stopped early: " + failure.Reason})
	}
	if n := o.Budget.RunsWithoutCost; n > 0 && o.Budget.MaxTotalCostUSD != nil {
		a.warn("the cap could not count " + ui.Count(n, "run") + " of unknown cost")
	}
	result, next := ui.Warn.Of("○ "+strings.ReplaceAll(o.Result, "_", " ")), a.nextSuiteStep(suite.NextStepsFor(o.Output), o.ExitCode == 0, o.Counts)
	if o.ExitCode == 0 {
		result = ui.Good.Of("✔ complete")
	}
	facts := ui.Join(countsText(o.Counts, o.Succeeded), "spent "+ui.Dollars(o.CostUSD))
	return a.out.Print(a.out.Theme.Line(result, ui.Plain.Of(" · "+facts)) + "\n" + a.out.Theme.Line(ui.Faint.Of("  → "), next) + "\n")
}

func previewSuite(a *app, plan *suite.Plan) error {
	preview := plan.Preview()
	if a.json {
		return printJSON(a, preview)
	}
	var fields ui.Fields
	fields.Add("suite", preview.Experiment)
	fields.Add("output", preview.Output)
	fields.Add("agent", ui.Join(preview.Execution.Harness, preview.Agent, preview.Execution.Model))
	fields.Add("tasks", strings.Join(preview.Tasks, ", "))
	fields.Add("episodes", fmt.Sprintf("%d, on %s; %d to run, %d at a time", preview.SelectedEpisodes, ui.Count(len(preview.Seeds), "seed"), preview.PendingEpisodes, preview.Invocation.Workers))
	fields.Add("cost cap", dollarsOrNothing(preview.MaxTotalCostUSD))
	fields.Add("not checked", preview.Readiness)
	return a.out.Fields(&fields)
}
