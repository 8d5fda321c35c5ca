package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/suite"
	"harness/internal/ui"
)

func suiteReportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "report DIR...",
		Short: "Compare suites by success rate, time and cost",
		Long: `Score each suite, and set each later one against the first. A DIR that holds suites stands for all of them.

Only episodes with a verdict count. RANGE is the 95% Wilson interval of the success rate. P50 and P95
are the agent's time. Two suites are compared on the episodes that both completed, by an exact sign test.`,
		Example: `  harness suite report runs/small runs/large
  harness suite report runs --json`,
		Args: needs("DIR..."),
		RunE: func(_ *cobra.Command, args []string) error {
			suites, err := suite.InspectAll(args)
			if err != nil {
				return err
			}
			scored := suite.Compare(suites)
			if a.json {
				return printJSON(a, struct {
					Suites []suite.Scored `json:"suites"`
				}{scored})
			}
			if err := a.out.Table(scoreTable(scored)); err != nil {
				return err
			}
			if err := printBelow(a, taskTable(scored)); err != nil {
				return err
			}
			return a.out.Print(verdicts(a.out, scored))
		},
	}
}

// percent never rounds to all or none.
func percent(rate float64) string {
	whole := int(math.Round(rate * 100))
	if rate > 1e-9 && rate < 1-1e-9 {
		whole = min(max(whole, 1), 99)
	}
	return strconv.Itoa(whole) + "%"
}

func scoreTable(scored []suite.Scored) *ui.Table {
	table := ui.NewTable(ui.Column{Title: "SUITE", Min: 10}, ui.Column{Title: "AGENT", Min: 12, Drop: 3}, ui.Column{Title: "PASSED", Right: true}, ui.Column{Title: "SUCCESS", Right: true},
		ui.Column{Title: "RANGE", Right: true, Drop: 1}, ui.Column{Title: "P50", Right: true}, ui.Column{Title: "P95", Right: true, Drop: 4},
		ui.Column{Title: "COST/RUN", Right: true}, ui.Column{Title: "COST/PASS", Right: true, Drop: 2})
	for _, s := range scored {
		var rate, interval string
		if s.SuccessRate != nil {
			rate, interval = percent(*s.SuccessRate), strings.TrimSuffix(percent(s.Interval[0]), "%")+"–"+percent(s.Interval[1])
		}
		table.Row(ui.Strong.Of(nearby(s.Output)), ui.Plain.Of(agentText(s.Agent, s.Model)), ui.Plain.Of(outOf(s.Succeeded, s.Completed)), ui.Strong.Of(rate), ui.Faint.Of(interval),
			millisCell(s.P50MS), millisCell(s.P95MS), ui.Plain.Of(dollarsOrNothing(s.MeanCostUSD)), ui.Plain.Of(dollarsOrNothing(s.CostPerSuccessUSD)))
		if left := s.Requested - s.Completed; left > 0 {
			table.Note(ui.Warn.Of(fmt.Sprintf("leaves out %s with no verdict, %d of them in error", ui.Count(left, "episode"), s.Errors)))
		}
		if s.WithoutCost > 0 {
			table.Note(ui.Warn.Of("the cost of " + ui.Count(s.WithoutCost, "episode") + " is unknown"))
		}
	}
	return table
}

func taskTable(scored []suite.Scored) *ui.Table {
	columns, rows := []ui.Column{{Title: "TASK", Min: 10}}, map[string][]ui.Span{}
	var order []string
	for i, s := range scored {
		columns = append(columns, ui.Column{Title: ui.Clean(nearby(s.Output)), Right: true, Min: 7})
		for _, task := range s.Tasks {
			if rows[task.Task] == nil {
				order, rows[task.Task] = append(order, task.Task), make([]ui.Span, len(scored))
			}
			rows[task.Task][i] = ui.Plain.Of(outOf(task.Succeeded, task.Completed))
		}
	}
	table := ui.NewTable(columns...)
	for _, task := range order {
		table.Row(append([]ui.Span{ui.Strong.Of(task)}, rows[task]...)...)
	}
	return table
}

func verdicts(out *ui.Output, scored []suite.Scored) (text string) {
	for _, s := range scored[1:] {
		v, tone, verdict := s.Versus, ui.Plain, "no clear difference from"
		if clear := v.PValue < 0.05; clear && v.Wins > v.Losses {
			tone, verdict = ui.Good, "passes more than"
		} else if clear {
			tone, verdict = ui.Bad, "passes less than"
		}
		line := fmt.Sprintf("%s: %s %s (won %d and lost %d of %s, p = %.2g)", nearby(s.Output), verdict, nearby(scored[0].Output), v.Wins, v.Losses, ui.Count(v.Paired, "shared episode"), v.PValue)
		if v.Paired == 0 {
			line = fmt.Sprintf("%s: cannot be compared with %s, as no episode has a verdict in both", nearby(s.Output), nearby(scored[0].Output))
		}
		if len(v.ChangedTasks) > 0 {
			line += "; these tasks differ: " + strings.Join(v.ChangedTasks, ", ")
		}
		text += "\n" + out.Theme.Hang(tone.Of(line), 0, out.Width) + "\n"
	}
	return text
}
