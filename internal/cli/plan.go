package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/ui"
	"harness/reconcile"
	"harness/units"
)

func planCommand(a *app) *cobra.Command {
	var showUnits bool
	cmd := &cobra.Command{
		Use:   "plan [FILE]",
		Short: "Show what a reload would do",
		Long: `Compare the config, or a draft in FILE, with what is running. Nothing is changed.
With no daemon, every harness is an addition.`,
		Example: `  harness plan draft.toml
  harness plan --units | less`,
		Args: needs("[FILE]"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var file string // empty for the daemon's own
			if len(args) > 0 {
				file, err = filepath.Abs(args[0])
			} else if a.configFlag != "" {
				file, err = a.configFile()
			}
			if err != nil {
				return err
			}
			if _, err := os.Stat(file); file != "" && err != nil {
				return problem.New(codeNoConfig, err.Error()).Fix("check the path")
			}
			if showUnits {
				return printUnits(cmd.Context(), a, file)
			}
			return printPlan(cmd.Context(), a, file)
		},
	}
	cmd.Flags().BoolVar(&showUnits, "units", false, "print the systemd units instead")
	return cmd
}

// loadPlanned loads file or, for none, the global config.
func (a *app) loadPlanned(file string) (*config.Config, error) {
	layout, err := a.layout()
	if err == nil && file == "" {
		file, err = a.configFile()
	}
	if err != nil {
		return nil, err
	}
	return config.Load(file, layout)
}

func printPlan(ctx context.Context, a *app, file string) error {
	changes, err := call(ctx, a, api.Plan, api.PlanRequest{File: file})
	if problem.Is(err, api.CodeDaemonDown) {
		var loaded *config.Config
		if loaded, err = a.loadPlanned(file); err == nil {
			changes = reconcile.Changes(&config.Config{}, loaded, nil)
			a.note("no daemon is running, so this is what a new one would add")
		}
	}
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a, changes)
	case len(changes) == 0:
		return a.done("no changes", "")
	}
	table := ui.NewTable(ui.Column{Title: "ACTION"}, ui.Column{Title: "NAME"}, ui.Column{Title: "EFFECT"}, ui.Column{Title: "KEYS", Min: 20, Drop: 1})
	for _, change := range changes {
		action := ui.Warn.Of("~ " + change.Action)
		switch change.Action {
		case "add":
			action = ui.Good.Of("+ add")
		case "remove":
			action = ui.Bad.Of("- remove")
		}
		table.Row(action, ui.Strong.Of(change.Name), ui.Plain.Of(change.Effect), ui.Faint.Of(strings.Join(change.Keys, ", ")))
	}
	return a.out.Table(table)
}

type plannedUnit struct {
	Harness string `json:"harness"`
	Unit    string `json:"unit"`
	Text    string `json:"text"`
}

// printUnits uses the daemon's own translator, so what it shows is what would run.
func printUnits(ctx context.Context, a *app, file string) error {
	if file == "" {
		daemon, _ := call(ctx, a, api.Status, api.None{}) // with none, the default config will do
		file = daemon.Config
	}
	loaded, err := a.loadPlanned(file)
	if err != nil {
		return err
	}
	layout, _ := a.layout() // loading needed it too
	translator, now := units.New(layout, loaded.Path), time.Now()
	translator.StateDirs = agent.StateDirs
	if translator.Socket, err = a.socket(); err != nil {
		return err
	}
	var planned []plannedUnit
	for _, h := range loaded.Harnesses {
		service := translator.Service(h)
		planned = append(planned, plannedUnit{h.Name, service.Name, service.String()})
		if h.Schedule != nil {
			timer := translator.Timer(h, h.Schedule.Next(now))
			planned = append(planned, plannedUnit{h.Name, timer.Name, timer.String()})
		}
	}
	if a.json {
		return printJSON(a, planned)
	}
	var text strings.Builder
	for i, unit := range planned {
		if i > 0 {
			text.WriteByte('\n')
		}
		for line := range strings.SplitSeq(strings.TrimSuffix(unit.Text, "\n"), "\n") {
			tone := ui.Plain
			if strings.HasPrefix(line, "#") {
				tone = ui.Accent
			} else if strings.HasPrefix(line, "[") {
				tone = ui.Strong
			}
			text.WriteString(a.out.Theme.Line(tone.Of(line)) + "\n")
		}
	}
	return a.out.Print(text.String())
}
