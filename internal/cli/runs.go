package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/history"
	"harness/internal/problem"
	"harness/internal/ui"
	"harness/ledger"
)

func runsCommand(a *app) *cobra.Command {
	var request api.RunsRequest
	var wide bool
	cmd := &cobra.Command{
		Use:   "runs [NAME...]",
		Short: "Show the history of runs",
		Long: `Show runs, newest first: every job run, refused firing and life of a resident's process.

One NAME alone shows that harness's last 20 runs. Anything else shows 50 from the last 24 hours,
unless --since, --until or --search is given. With no daemon the ledger's files are read, and a
run that was left open shows as "running?".`,
		Example: `  harness runs nightly
  harness runs --since 7d --outcome failed,timed_out --wide
  harness runs --search "login bug" --json`,
		Args:              needs("[NAME...]"),
		ValidArgsFunction: a.completeNames(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("limit") && (request.Limit < 1 || request.Limit > api.MaxRuns) {
				return usagef("--limit must be from 1 to %d", api.MaxRuns)
			}
			request.Names = globalNames(append(args, request.Names...))
			return runRuns(cmd.Context(), a, request, wide)
		},
	}
	a.offerAllHosts(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&request.Names, "harness", nil, "include this harness, like a `NAME` argument; may be repeated")
	flags.Var((*instant)(&request.Since), "since", "runs started since `WHEN`: 36h, 7d, 2026-03-01 or an RFC 3339 time")
	flags.Var((*instant)(&request.Until), "until", "runs started before `WHEN`")
	flags.StringSliceVar(&request.Outcomes, "outcome", nil, "only these `OUTCOMES`, such as failed,timed_out")
	flags.StringSliceVar(&request.Triggers, "trigger", nil, "only these `TRIGGERS`, such as schedule,webhook")
	flags.StringVar(&request.Search, "search", "", "only runs with `TEXT`, in any case, in their record, prompt, activity, event or log")
	flags.IntVar(&request.Limit, "limit", 0, "show at most `N` runs, up to 1000")
	flags.BoolVar(&wide, "wide", false, "add model, tokens, cost, CPU time, peak memory and todo")
	completeFlag(cmd, "outcome", untyped(ledger.Outcomes())...)
	completeFlag(cmd, "trigger", untyped(ledger.Triggers())...)
	return cmd
}

func runRuns(ctx context.Context, a *app, request api.RunsRequest, wide bool) error {
	oneHistory, period := request.OneHistory(), ""
	if !oneHistory && request.Since.IsZero() && request.Until.IsZero() && request.Search == "" {
		request.Since, period = time.Now().Add(-24*time.Hour), " in the last 24 hours"
	}
	if a.allHosts {
		return survey[api.Run]{
			ask: func(ctx context.Context, c *api.Client) ([]api.Run, error) {
				page, err := api.Runs.Call(ctx, c, request)
				return page.Runs, err
			},
			table: func(runs []api.Run) *ui.Table { return runTable(api.RunsPage{Runs: runs}, wide, false, time.Now()) },
			order: func(a, b *api.Run) int { return b.StartedAt.Compare(a.StartedAt) },
			none:  "no runs match" + period,
		}.run(ctx, a)
	}
	page, fromFiles, err := recall(ctx, a, api.Runs, (*history.History).Runs, request)
	switch {
	case problem.Is(err, api.CodeBadRequest):
		return usageError{err}
	case err != nil:
		return err
	case a.json && oneHistory:
		return printJSON(a, page)
	case a.json:
		return printJSON(a, page.Runs)
	case len(page.Runs) == 0 && oneHistory:
		return a.nothing(page.Name+" has no runs", "harness start "+page.Name)
	case len(page.Runs) == 0:
		return a.nothing("no runs match"+period, "look further back with --since 30d")
	}
	return a.out.Table(runTable(page, wide, fromFiles, time.Now()))
}

func runTable(page api.RunsPage, wide, fromFiles bool, now time.Time) *ui.Table {
	columns := []ui.Column{
		{Title: "HARNESS", Min: 12}, {Title: "RUN"}, {Title: "TRIGGER", Min: 9}, {Title: "OUTCOME"}, {Title: "STARTED"},
		{Title: "DURATION", Right: true, Drop: 2}, {Title: "EXIT", Right: true, Drop: 3},
	}
	if wide {
		columns = append(columns,
			ui.Column{Title: "MODEL", Min: 12}, ui.Column{Title: "TOKENS", Right: true}, ui.Column{Title: "COST", Right: true},
			ui.Column{Title: "CPU", Right: true, Drop: 4}, ui.Column{Title: "MEMORY", Right: true, Drop: 4}, ui.Column{Title: "TODO", Min: 8, Drop: 5})
	}
	first := 0
	if page.Name != "" {
		first = 1
	}
	table := ui.NewTable(append(columns[first:], ui.Column{Title: "WHY", Min: 16, Drop: 6})...)
	for i := range page.Runs {
		run := &page.Runs[i]
		outcome, duration, exit := ui.Outcome(run), "", run.Signal
		switch {
		case run.Open() && fromFiles:
			outcome = ui.Warn.Of("running?")
		case run.Open():
			duration = ui.Since(run.StartedAt, now)
		case run.Ran() && !run.EndedAt.IsZero():
			duration = ui.Millis(run.DurationMS)
		}
		if exit == "" && run.ExitCode != nil {
			exit = strconv.Itoa(*run.ExitCode)
		}
		row := []ui.Span{
			ui.Strong.Of(run.Harness), ui.Plain.Of(strconv.FormatInt(run.ID, 10)), ui.Plain.Of(cmp.Or(run.Source, string(run.Trigger))), outcome,
			ui.Plain.Of(run.StartedAt.In(now.Location()).Format(time.DateTime)), ui.Plain.Of(duration), ui.Plain.Of(exit),
		}
		if wide {
			cpu := ""
			if run.CPUMS > 0 {
				cpu = ui.Millis(run.CPUMS)
			}
			for _, text := range []string{run.MainModel(), tokenCell(run.Tokens), costCell(run), cpu, ui.Bytes(run.MemoryPeakBytes), run.TodoID} {
				row = append(row, ui.Plain.Of(text))
			}
		}
		if run.MissingPath == "" {
			table.Row(append(row[first:], ui.Faint.Of(whyEnded(run)))...)
			continue
		}
		table.Row(append(row[first:], ui.Faint.Of(run.Reason))...)
		table.Note(ui.Faint.Of(fmt.Sprintf("run #%d %s: %s", run.ID, run.Outcome, whyEnded(run))))
	}
	return table
}

// tokenCell leaves out the cache, which would dwarf the work done.
func tokenCell(tokens *ledger.Tokens) string {
	if tokens == nil {
		return ""
	}
	return humanize.Comma(tokens.Input + tokens.Output)
}

func costCell(run *api.Run) string {
	switch cost, known := run.KnownCost(); {
	case known && run.CostSource == ledger.CostPriced:
		return ui.Dollars(cost) + " priced"
	case known:
		return ui.Dollars(cost)
	case run.Tokens != nil || run.CostSource != "":
		return "?"
	}
	return ""
}

func untyped[Word ~string](words []Word) []string {
	plain := make([]string, len(words))
	for i, word := range words {
		plain[i] = string(word)
	}
	return plain
}
