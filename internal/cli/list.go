package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/ui"
)

type listOptions struct {
	project string
	wide    bool
}

const wideUsage = "add CPU time, memory and tasks"

func listCommand(a *app) *cobra.Command {
	var options listOptions
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Show every harness and its state",
		Long: `Show every harness: its state, what its agent is doing, and what happens to it next.
A * marks the members of the active profile.`,
		Example: `  harness list --wide
  harness list --json | jq -r '.[] | select(.waiting).name'`,
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return runList(cmd.Context(), a, options) },
	}
	cmd.Flags().BoolVarP(&options.wide, "wide", "w", false, wideUsage)
	a.offerAllHosts(cmd)
	return cmd
}

func psCommand(a *app) *cobra.Command {
	var options listOptions
	cmd := &cobra.Command{
		Use:               "ps",
		Short:             "Show this project's harnesses",
		Long:              "Show the harnesses of the project around the working directory. Outside a project, show all.",
		Example:           "  harness ps --wide",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.project, err = a.project(); err != nil {
				return err
			}
			return runList(cmd.Context(), a, options)
		},
	}
	cmd.Flags().BoolVarP(&options.wide, "wide", "w", false, wideUsage)
	return cmd
}

func runList(ctx context.Context, a *app, options listOptions) error {
	request := api.ListRequest{Project: options.project, Brief: !a.json, Children: a.json, Usage: options.wide}
	table := func(rows []api.Row) *ui.Table { return harnessTable(rows, options.wide, a.out.Terminal, time.Now()) }
	var rows []api.Row
	var err error
	switch {
	case a.allHosts:
		whole := func(harnesses []api.Harness) *ui.Table { return table(api.RowsOf(harnesses)) }
		return survey[api.Harness]{ask: asking(api.List, request), table: whole, none: "no harnesses"}.run(ctx, a)
	case a.json:
		return printReply(ctx, a, api.List, request)
	case options.wide:
		var harnesses []api.Harness
		harnesses, err = call(ctx, a, api.List, request)
		rows = api.RowsOf(harnesses)
	default:
		rows, err = call(ctx, a, api.Rows, api.RowsRequest{Project: options.project})
	}
	switch {
	case err != nil:
		return err
	case len(rows) == 0 && options.project != "":
		return a.nothing("project "+options.project+" is not up", "harness up")
	case len(rows) == 0:
		return a.nothing("no harnesses", "harness init, or harness run COMMAND")
	}
	return a.out.Table(table(rows))
}

func harnessTable(rows []api.Row, wide, terminal bool, now time.Time) *ui.Table {
	columns := []ui.Column{
		{Title: "NAME"}, {Title: "STATE"},
		{Title: "ENABLED", Drop: 6}, {Title: "RESTARTS", Right: true, Drop: 4}, {Title: "PID", Right: true, Drop: 5},
		{Title: "SCHEDULE", Min: 15, Drop: 3}, {Title: "NEXT", Drop: 2},
	}
	if wide {
		columns = append(columns, ui.Column{Title: "CPU", Right: true}, ui.Column{Title: "MEMORY", Right: true}, ui.Column{Title: "TASKS", Right: true})
	}
	table := ui.NewTable(append(columns, ui.Column{Title: "DESCRIPTION", Min: 14, Drop: 7})...)
	table.Grow(len(rows))
	row := make([]ui.Span, 0, len(columns)+1)
	for h := range api.Harnesses(rows) {
		name, enabled := h.Name, ui.YesNo(h.Enabled)
		if h.InProfile {
			name += " *"
		}
		if h.IsJob() {
			enabled = ""
		}
		row = append(row[:0], ui.Strong.Of(name), stateCell(h, terminal), ui.Plain.Of(enabled), restartsCell(h),
			ui.Faint.Of(ui.Positive(h.PID)), ui.Plain.Of(ui.Schedule(h, now)), ui.Plain.Of(ui.Next(h, now)))
		if wide {
			row = append(row, usageCells(h.Usage)...)
		}
		table.Row(append(row, ui.Faint.Of(h.Description))...)
		if terminal {
			addHarnessNotes(table, h)
		}
	}
	return table
}

// stateCell adds the agent's activity. A terminal has the details of waiting under the row instead.
func stateCell(h *api.Harness, terminal bool) ui.Span {
	state := ui.State(h)
	switch {
	case h.Waiting && terminal:
		return ui.Warn.Of(state.Text + " ⏸ waiting")
	case h.Waiting:
		state.Text += " " + ui.Waiting(h)
	case h.Activity == "working", h.Activity == "idle":
		state.Text += " · " + h.Activity
	}
	return state
}

func addHarnessNotes(table *ui.Table, h *api.Harness) {
	switch {
	case h.Waiting:
		table.Note(ui.Warn.Of(ui.Join(ui.Waiting(h), h.Question)))
	case troubled(h) && h.LastFailure != "":
		table.Note(ui.Faint.Of("↳ " + h.LastFailure))
	case h.Health == "failing":
		table.Note(ui.Warn.Of("↳ its health check is failing"))
	case h.ConfigChanged:
		table.Note(ui.Faint.Of("↳ config changed — restart to apply"))
	}
}

func troubled(h *api.Harness) bool { return h.State == api.Failed || h.State == api.Degraded }

func restartsCell(h *api.Harness) ui.Span {
	if h.Flapping {
		return ui.Warn.Of(strconv.Itoa(h.RestartCount))
	}
	return ui.Plain.Of(strconv.Itoa(h.RestartCount))
}

func usageCells(usage *api.Usage) []ui.Span {
	if usage == nil {
		return make([]ui.Span, 3)
	}
	return []ui.Span{ui.Plain.Of(ui.Millis(usage.CPUMS)), ui.Plain.Of(ui.Bytes(usage.MemoryBytes)), ui.Plain.Of(ui.Positive(usage.Tasks))}
}
