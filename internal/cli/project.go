package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/ui"
)

func noProject(hint string) error {
	return problem.New(codeNoProject, "no harness.toml in this directory or above it").Fix(hint)
}

func upCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "up",
		Short: "Bring this project's harnesses up",
		Long: `Register and start the harnesses of the nearest harness.toml, as PROJECT/NAME. Run it again after
an edit: new members start and dropped ones go. A project's file runs nothing until you do this.`,
		Example:           "  cd ~/src/api && harness up",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := a.projectFile()
			if err != nil {
				return err
			} else if file == "" {
				return noProject("change to a project's directory; for the global config: harness start --all")
			}
			up, err := callStarting(cmd.Context(), a, api.Up, api.UpRequest{File: file})
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, up)
			}
			return a.out.Table(harnessTable(api.RowsOf(up.Harnesses), false, a.out.Terminal, time.Now()))
		},
	}
}

func downCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "down [PROJECT]",
		Short: "Stop and forget a project's harnesses",
		Long:  "Stop and deregister every harness of this project, or of the one named. Logs and run records stay.",
		Example: `  harness down
  harness down api`,
		Args: needs("[PROJECT]"),
		ValidArgsFunction: firstOnly(completeWith(func(ctx context.Context) (projects []cobra.Completion) {
			harnesses, _ := call(ctx, a, api.List, api.ListRequest{Brief: true}) // no daemon, no names
			for _, h := range harnesses {
				if project := ui.Clean(h.Project); project != "" && !h.Scratch && !slices.Contains(projects, project) {
					projects = append(projects, project)
				}
			}
			return projects
		})),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var project string
			if len(args) > 0 {
				project = args[0]
			} else if project, err = a.project(); err != nil {
				return err
			} else if project == "" {
				return noProject("name the project: harness down PROJECT")
			}
			spinner := a.spin("stopping " + project)
			down, err := call(cmd.Context(), a, api.Down, api.NameRequest{Name: project})
			spinner.Stop()
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, down)
			}
			return a.done("project "+down.Project+" is down — "+ui.Count(len(down.Removed), "harness")+" removed", strings.Join(down.Removed, ", "))
		},
	}
}

func rmCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME",
		Short:             "Stop and forget a scratchpad or a project's harness",
		Long:              "Stop and deregister a scratchpad or one member of a project. A global harness is removed by editing the config.",
		Example:           "  harness rm claude-code-x4yx",
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeName(func(h *api.Harness) bool { return h.Scratch || h.Project != "" }),
		RunE: func(cmd *cobra.Command, args []string) error {
			spinner := a.spin("stopping " + args[0])
			removed, err := callNamed(cmd.Context(), a, api.Remove, args[0])
			spinner.Stop()
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, removed)
			}
			return a.done("removed "+removed.Name, "")
		},
	}
}
