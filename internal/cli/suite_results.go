package cli

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/suite"
	"harness/internal/ui"
)

func suiteInspectCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "inspect DIR",
		Short:   "Show how a suite stands, and the episodes that did not pass",
		Example: `  harness suite inspect runs/a`,
		Args:    needs("DIR"),
		RunE: func(_ *cobra.Command, args []string) error {
			in, err := suite.Inspect(args[0])
			if err != nil {
				return err
			} else if a.json {
				return printJSON(a, in)
			}
			a.warnOnce(in.Warnings)
			if err := a.out.Fields(inspectionFields(in)); err != nil {
				return err
			}
			return printEpisodes(a, in.Episodes, all)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list every episode")
	return cmd
}

func inspectionFields(in *suite.Inspection) *ui.Fields {
	var fields ui.Fields
	fields.Add("output", in.Output)
	fields.Add("suite", ui.Join(in.Experiment, in.Description))
	fields.Add("agent", ui.Join(in.Execution.Harness, agentText(in.Agent, in.Model)))
	fields.AddSpan("state", suiteState(&in.Summary))
	fields.Add("episodes", fmt.Sprintf("%d: %s", in.RequestedEpisodes, countsText(in.Counts, in.Succeeded)))
	fields.Add("cost", recordedCost(&in.Summary))
	fields.Add("updated", ui.Relative(in.EvidenceUpdated, in.ObservedAt))
	switch {
	case in.Liveness == suite.Running, in.Counts.Completed == in.RequestedEpisodes:
		fields.AddSpan("next", ui.Accent.Of(in.NextSteps.Report))
	case in.Counts.Error > 0:
		fields.AddSpan("next", ui.Accent.Of(in.NextSteps.Resume+" --rerun-errors"))
	default:
		fields.AddSpan("next", ui.Accent.Of(in.NextSteps.Resume))
	}
	return &fields
}

func printEpisodes(a *app, episodes []suite.Episode, all bool) error {
	const most = 20
	left := 0
	if !all {
		episodes = slices.DeleteFunc(episodes, func(e suite.Episode) bool { return e.State == suite.Missing || e.Success != nil && *e.Success })
		left = max(len(episodes)-most, 0)
	}
	if len(episodes) == 0 {
		return nil
	}
	table := ui.NewTable(ui.Column{Title: "EPISODE", Min: 12}, ui.Column{Title: "RESULT"}, ui.Column{Title: "TIME", Right: true, Drop: 2},
		ui.Column{Title: "COST", Right: true, Drop: 3}, ui.Column{Title: "RUN", Drop: 1}, ui.Column{Title: "DETAIL", Min: 16})
	for _, e := range episodes[:len(episodes)-left] {
		var took ui.Span
		if e.Status != nil {
			took = millisCell(&e.DurationMS)
		}
		table.Row(ui.Strong.Of(e.String()), episodeVerdict(&e), took, ui.Plain.Of(dollarsOrNothing(e.CostUSD)), ui.Plain.Of(e.AgentRun), ui.Faint.Of(episodeDetail(&e)))
	}
	if left > 0 {
		table.Note(ui.Faint.Of(fmt.Sprintf("and %d more; --all lists every episode", left)))
	}
	return printBelow(a, table)
}

func printBelow(a *app, table *ui.Table) error {
	if err := a.out.Print("\n"); err != nil {
		return err
	}
	return a.out.Table(table)
}

func episodeVerdict(e *suite.Episode) ui.Span {
	switch {
	case e.State == suite.Errored, e.State == suite.Unreadable:
		return ui.Warn.Of("! " + string(e.State))
	case e.State != suite.Completed:
		return ui.Off.Of("○ " + string(e.State))
	case *e.Success:
		return ui.Good.Of("✓ " + *e.Status)
	}
	return ui.Bad.Of("✗ " + *e.Status)
}

func episodeDetail(e *suite.Episode) string {
	if e.Error != nil {
		return *e.Error
	}
	return e.Detail
}

func countsText(c suite.Counts, succeeded int) string {
	text := fmt.Sprintf("%d passed, %d failed", succeeded, c.Completed-succeeded)
	for i, n := range []int{c.Error, c.Incomplete, c.Missing, c.Unreadable} {
		if n > 0 {
			text += fmt.Sprintf(", %d %s", n, []string{"in error", "incomplete", "not started", "unreadable"}[i])
		}
	}
	return text
}

func suiteState(s *suite.Summary) ui.Span {
	switch {
	case s.Liveness == suite.Running:
		return ui.Good.Of("● running")
	case s.Liveness == suite.Stale:
		return ui.Bad.Of("✖ killed")
	case s.Liveness == suite.Unknown:
		return ui.Warn.Of("? unknown")
	case s.Counts.Completed == s.RequestedEpisodes:
		return ui.Good.Of("✔ complete")
	case s.LastOutcome != nil && s.LastOutcome.ExitCode != 0:
		return ui.Warn.Of("○ " + strings.ReplaceAll(s.LastOutcome.Result, "_", " "))
	}
	return ui.Warn.Of("○ incomplete")
}

func recordedCost(s *suite.Summary) string {
	if s.SummariesWithoutCost > 0 {
		return ui.Dollars(s.RecordedCostUSD) + "+?"
	}
	return ui.Dollars(s.RecordedCostUSD)
}

func dollarsOrNothing(usd *float64) string {
	if usd == nil {
		return ""
	}
	return ui.Dollars(*usd)
}

func agentText(agent string, model *string) string {
	if model == nil {
		return agent
	}
	return agent + " " + *model
}

// nearby is a path from the working directory, if it lies below that.
func nearby(path string) string {
	cwd, _ := os.Getwd() // with none, Rel fails
	if short, err := filepath.Rel(cwd, path); err == nil && filepath.IsLocal(short) {
		return short
	}
	return path
}

func suiteListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list [ROOT]",
		Short:   "List the suite outputs under a directory, newest first",
		Example: `  harness suite list runs`,
		Args:    needs("[ROOT]"),
		RunE: func(_ *cobra.Command, args []string) error {
			root, err := filepath.Abs(append(args, ".")[0])
			if err != nil {
				return err
			}
			suites, err := suite.List(root)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, struct {
					Root   string         `json:"root"`
					Suites []suite.Listed `json:"suites"`
				}{root, suites})
			case len(suites) == 0:
				return a.nothing("no suites under "+root, "harness suite run FILE --output DIR")
			}
			table := ui.NewTable(ui.Column{Title: "SUITE", Min: 12}, ui.Column{Title: "STATE"}, ui.Column{Title: "AGENT", Min: 12, Drop: 1}, ui.Column{Title: "DONE", Right: true},
				ui.Column{Title: "PASSED", Right: true}, ui.Column{Title: "COST", Right: true, Drop: 2}, ui.Column{Title: "UPDATED", Drop: 3})
			for _, s := range suites {
				if s.Summary == nil {
					table.Row(ui.Strong.Of(nearby(s.Output)), ui.Bad.Of("! unreadable"))
					table.Note(ui.Faint.Of(s.Error))
					continue
				}
				table.Row(ui.Strong.Of(nearby(s.Output)), suiteState(s.Summary), ui.Plain.Of(agentText(s.Agent, s.Model)), ui.Plain.Of(outOf(s.Counts.Completed, s.RequestedEpisodes)),
					ui.Plain.Of(strconv.Itoa(s.Succeeded)), ui.Plain.Of(recordedCost(s.Summary)), ui.Faint.Of(ui.Relative(s.EvidenceUpdated, s.ObservedAt)))
			}
			return a.out.Table(table)
		},
	}
}

func outOf(part, whole int) string { return strconv.Itoa(part) + "/" + strconv.Itoa(whole) }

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
