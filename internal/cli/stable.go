package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/stable"
	"harness/internal/ui"
)

func stableCommand(a *app) *cobra.Command {
	return family(&cobra.Command{
		Use:   "stable",
		Short: "Trust, update and validate repositories of agent packages",
		Long: `A stable is a git repository of agent packages. These verbs need no daemon.
Only add and update use the network.`,
		Example: `  harness stable add team https://git.example.com/team/stable.git
  harness agent search`,
	}, stableAddCommand(a), stableListCommand(a), stableUpdateCommand(a), stableRemoveCommand(a), stableLintCommand(a, false), stableLintCommand(a, true))
}

// family makes a parent of verbs, for which an unknown one is an error.
func family(parent *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	parent.Args = needs()
	parent.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	parent.AddCommand(verbs...)
	return parent
}

func stableNames(ctx context.Context, store stable.Store) (names []cobra.Completion) {
	stables, _ := store.Stables(ctx)
	for _, st := range stables {
		names = append(names, st.Name)
	}
	return names
}

func stableAddCommand(a *app) *cobra.Command {
	var private bool
	cmd := &cobra.Command{
		Use:   "add NAME REMOTE",
		Short: "Clone a stable and trust it",
		Long: `Clone a git repository, then write [stable.NAME] in the config. Nothing in it is installed or run.
git never prompts here: for a private one, set up an SSH key or a credential helper first.`,
		Example: "  harness stable add team git@git.example.com:team/stable.git --private",
		Args:    needs("NAME", "REMOTE"),
		RunE: a.withStore(func(ctx context.Context, store stable.Store, args []string) error {
			spinner := a.spin("cloning " + args[0])
			st, err := store.Add(ctx, args[0], args[1], !private)
			spinner.Stop()
			if err != nil {
				return err
			}
			if a.reloadIfRunning(ctx); a.json {
				return printJSON(a, st)
			}
			return a.done(fmt.Sprintf("added the stable %s at %s", st.Name, headOf(st)), "see its packages: harness agent search --stable "+st.Name)
		}),
	}
	cmd.Flags().BoolVar(&private, "private", false, "list it as private")
	return cmd
}

func headOf(st stable.Stable) string {
	if !st.Cloned {
		return "not fetched"
	}
	return cmp.Or(stable.Short(st.Head), "no commit")
}

func stableListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "list",
		Short:             "List the trusted stables and their clones",
		Example:           "  harness stable list",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withStore(func(ctx context.Context, store stable.Store, _ []string) error {
			stables, err := store.Stables(ctx)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, stables)
			case len(stables) == 0:
				return a.nothing("no stables", "harness stable add NAME REMOTE")
			}
			table := ui.NewTable(ui.Column{Title: "NAME"}, ui.Column{Title: "REMOTE", Min: 20}, ui.Column{Title: "VISIBILITY"}, ui.Column{Title: "HEAD"})
			for _, st := range stables {
				visibility := "private"
				if st.Public {
					visibility = "public"
				}
				table.Row(ui.Strong.Of(st.Name), ui.Plain.Of(st.Remote), ui.Plain.Of(visibility), ui.Faint.Of(headOf(st)))
			}
			return a.out.Table(table)
		}),
	}
}

func stableUpdateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "update [NAME]",
		Short: "Fetch one stable, or all",
		Long: `Fetch and fast-forward the clones. No harness changes until you upgrade it.
A stable whose history was rewritten is refused, and its clone stays as it was.`,
		Example:           "  harness stable update && harness agent list",
		Args:              needs("[NAME]"),
		ValidArgsFunction: a.completeFromStore(stableNames),
		RunE: a.withStore(func(ctx context.Context, store stable.Store, names []string) error {
			if len(names) == 0 {
				stables, err := store.Stables(ctx)
				if err != nil {
					return err
				} else if len(stables) == 0 && !a.json {
					return a.nothing("no stables", "harness stable add NAME REMOTE")
				}
				for _, st := range stables {
					names = append(names, st.Name)
				}
			}
			var updated []stable.Stable
			err := eachReported(ctx, a, names, func(name string) error {
				spinner := a.spin("fetching " + name)
				st, err := store.Update(ctx, name)
				if spinner.Stop(); err != nil {
					return err
				}
				switch updated = append(updated, st); {
				case a.json:
					return nil
				case st.Head == st.Previous:
					return a.done(fmt.Sprintf("%s is up to date at %s", name, headOf(st)), "")
				}
				return a.done(fmt.Sprintf("updated %s: %s -> %s", name, cmp.Or(stable.Short(st.Previous), "nothing"), headOf(st)), "see what is newer: harness agent list")
			})
			if a.json {
				return cmp.Or(printJSON(a, updated), err)
			}
			return err
		}),
	}
}

func stableRemoveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Short:             "Stop trusting a stable",
		Long:              "Remove [stable.NAME] and its clone. Harnesses that came from it keep running from their pins.",
		Example:           "  harness stable remove team",
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeFromStore(stableNames),
		RunE: a.withStore(func(ctx context.Context, store stable.Store, args []string) error {
			sourced, err := store.Remove(ctx, args[0])
			if err != nil {
				return err
			}
			if a.reloadIfRunning(ctx); a.json {
				return printJSON(a, struct {
					Name    string   `json:"name"`
					Sourced []string `json:"still_sourced"`
				}{args[0], append([]string{}, sourced...)})
			}
			text := "removed the stable " + args[0]
			if len(sourced) > 0 {
				text += "; still sourced from its pins: " + strings.Join(sourced, ", ")
			}
			return a.done(text, "")
		}),
	}
}
