package cli

import (
	"fmt"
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
			if err := a.out.Fields(inspectionFields(a, in)); err != nil {
				return err
			}
			return printEpisodes(a, in.Episodes, all)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list every episode")
	return cmd
}

func inspectionFields(a *app, in *suite.Inspection) *ui.Fields {
	var fields ui.Fields
	fields.Add("output", in.Output)
	fields.Add("suite", ui.Join(in.Experiment, in.Description))
	fields.Add("agent", ui.Join(in.Execution.Harness, agentText(in.Agent, in.Model)))
	fields.AddSpan("state", suiteState(&in.Summary))
	fields.Add("episodes", fmt.Sprintf("%d: %s", in.RequestedEpisodes, countsText(in.Counts, in.Succeeded)))
	fields.Add("cost", recordedCost(&in.Summary))
	fields.Add("updated", ui.Relative(in.EvidenceUpdated, in.ObservedAt))
	settled := in.Liveness == suite.Running || in.Counts.Completed == in.RequestedEpisodes
	fields.AddSpan("next", a.nextSuiteStep(in.NextSteps, settled, in.Counts))
	return &fields
}

// nextSuiteStep is the command to go on with. A settled suite needs no resume.
func (a *app) nextSuiteStep(steps suite.NextSteps, settled bool, counts suite.Counts) ui.Span {
	next := steps.Resume
	if settled {
		next = steps.Report
	} else if counts.Error > 0 {
		next += " --rerun-errors"
	}
	return ui.Accent.Of(a.hint(next))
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
