package cli

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/history"
	"harness/internal/problem"
	"harness/internal/ui"
)

func statsCommand(a *app) *cobra.Command {
	var request api.StatsRequest
	cmd := &cobra.Command{
		Use:   "stats [NAME...]",
		Short: "Sum up runs: success rate, duration, tokens and cost",
		Long: `Sum up the runs of the last 7 days by harness, day or model.

SUCCESS counts only runs that succeeded or failed, not those that were cancelled or interrupted.
A cost that nobody could tell is "?", and a sum that leaves such runs out ends in "+?".
On a terminal ACTIVITY draws when the runs began: across the period, or across each day's hours.`,
		Example: `  harness stats
  harness stats nightly --since 30d --by day
  harness stats --by model --json`,
		Args:              needs("[NAME...]"),
		ValidArgsFunction: a.completeNames(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Names = globalNames(args)
			table := func(rows []api.StatsRow) *ui.Table {
				return statsTable(rows, cmp.Or(request.By, api.ByHarness), a.out.Terminal)
			}
			if a.allHosts {
				return survey[api.StatsRow]{ask: asking(api.Stats, request), table: table, none: "no runs in this period"}.run(cmd.Context(), a)
			}
			rows, _, err := recall(cmd.Context(), a, api.Stats, (*history.History).Stats, request)
			switch {
			case problem.Is(err, api.CodeBadRequest):
				return usageError{err}
			case err != nil:
				return err
			case a.json:
				return printJSON(a, rows)
			case len(rows) == 0:
				return a.nothing("no runs in this period", "look further back with --since 90d")
			}
			return a.out.Table(table(rows))
		},
	}
	cmd.Flags().Var((*instant)(&request.Since), "since", "runs started since `WHEN`: 36h, 30d, 2026-03-01 or an RFC 3339 time (default 7d)")
	cmd.Flags().StringVar(&request.By, "by", api.ByHarness, "one row for each `GROUP`: harness, day or model")
	a.offerAllHosts(cmd)
	completeFlag(cmd, "by", api.ByHarness, api.ByDay, api.ByModel)
	return cmd
}

func statsTable(rows []api.StatsRow, by string, sparklines bool) *ui.Table {
	columns := []ui.Column{
		{Title: strings.ToUpper(by), Min: 10}, {Title: "RUNS", Right: true}, {Title: "SKIPPED", Right: true, Drop: 3}, {Title: "SUCCESS", Right: true},
		{Title: "P50", Right: true}, {Title: "P95", Right: true}, {Title: "TOKENS", Right: true, Drop: 1}, {Title: "COST", Right: true},
	}
	if sparklines {
		columns = append(columns, ui.Column{Title: "ACTIVITY", Drop: 2})
	}
	table := ui.NewTable(columns...)
	for _, row := range rows {
		series := make([]float64, len(row.Series))
		for i, runs := range row.Series {
			series[i] = float64(runs)
		}
		table.Row(ui.Strong.Of(row.Key), ui.Plain.Of(strconv.Itoa(row.Runs)), ui.Plain.Of(strconv.Itoa(row.Skipped)), successCell(row),
			millisCell(row.P50MS), millisCell(row.P95MS), ui.Plain.Of(tokenCell(row.Tokens)), totalCostCell(row), ui.Accent.Of(ui.Sparkline(series)))
	}
	return table
}

func successCell(row api.StatsRow) ui.Span {
	switch {
	case row.SuccessRate == nil:
		return ui.Span{}
	case row.Failed == 0:
		return ui.Good.Of("100%")
	case row.Succeeded == 0:
		return ui.Bad.Of("0%")
	}
	// Rounding must not hide that some failed, or that some did not.
	return ui.Warn.Of(strconv.Itoa(min(max(int(math.Round(*row.SuccessRate*100)), 1), 99)) + "%")
}

func millisCell(ms *int64) ui.Span {
	if ms == nil {
		return ui.Span{}
	}
	return ui.Plain.Of(ui.Millis(*ms))
}

func totalCostCell(row api.StatsRow) ui.Span {
	var parts []string
	if row.Cost != nil {
		parts = append(parts, ui.Dollars(*row.Cost))
	}
	if row.CostUnknown > 0 {
		parts = append(parts, "?")
	}
	return ui.Plain.Of(strings.Join(parts, "+"))
}
