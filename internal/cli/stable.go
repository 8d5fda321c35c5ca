package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/problem"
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

func (a *app) store() (stable.Store, error) {
	layout, err := a.layout()
	if err != nil {
		return stable.Store{}, err
	}
	path, err := a.configFile()
	return stable.Store{Layout: layout, Config: path}, err
}

// withStore is the RunE of a verb that works on the package store.
func (a *app) withStore(run func(ctx context.Context, store stable.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		collectRarely()
		store, err := a.store()
		if err != nil {
			return err
		}
		return run(cmd.Context(), store, args)
	}
}

// completeFromStore completes a first argument. A store that cannot be read offers nothing.
func (a *app) completeFromStore(choices func(context.Context, stable.Store) []cobra.Completion) cobra.CompletionFunc {
	return firstOnly(completeWith(func(ctx context.Context) []cobra.Completion {
		store, err := a.store()
		if err != nil {
			return nil
		}
		return choices(ctx, store)
	}))
}

func stableNames(ctx context.Context, store stable.Store) (names []cobra.Completion) {
	stables, _ := store.Stables(ctx)
	for _, st := range stables {
		names = append(names, st.Name)
	}
	return names
}

// reloadIfRunning has a running daemon take up the config, and gives its harnesses. The edit stands either way.
func (a *app) reloadIfRunning(ctx context.Context) []api.Harness {
	harnesses, err := call(ctx, a, api.Reload, api.None{})
	if err != nil && !problem.Is(err, api.CodeDaemonDown) {
		a.warn("the config was written, but the daemon has not taken it up: " + err.Error())
	}
	return harnesses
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

// eachReported goes on past an item that fails, reports each failure, and then fails itself.
func eachReported[T any](ctx context.Context, a *app, items []T, do func(T) error) (result error) {
	for _, item := range items {
		if err := do(item); err != nil && errors.Is(err, ctx.Err()) {
			return err
		} else if err != nil {
			a.report(problem.From(err))
			result = exitError{code: exitFailure}
		}
	}
	return result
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

func stableLintCommand(a *app, load bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint [PATH]",
		Short: "Validate a stable's checkout",
		Long: `Parse and scan each package under PATH/packages, as install would. It exits 1 on any error.
It needs no config, no daemon and no network.`,
		Example:           "  harness stable lint --json",
		Args:              needs("[PATH]"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: a.withStore(func(ctx context.Context, store stable.Store, args []string) (err error) {
			root := append(args, ".")[0]
			var verdicts []stable.Verdict
			if load {
				verdicts, err = stable.Check(ctx, root, store.Layout)
			} else {
				verdicts, err = stable.Lint(ctx, root)
			}
			if err != nil {
				return err
			}
			return a.printVerdicts(verdicts)
		}),
	}
	if load {
		cmd.Use, cmd.Short, cmd.Example = "check [PATH]", "Lint a stable's checkout, then load each package", "  harness stable check ~/src/stable"
		cmd.Long = `Lint, then load each package as the source of a harness. That finds what only a load can,
such as an unknown kind or a placeholder with no value. It exits 1 on any error.`
	}
	return cmd
}

func (a *app) printVerdicts(verdicts []stable.Verdict) (err error) {
	page := sheet{theme: a.out.Theme}
	var errs, warnings int
	for _, v := range verdicts {
		if errs, warnings = errs+len(v.Errors), warnings+len(v.Warnings); a.json {
			continue
		}
		if len(v.Errors) > 0 {
			page.line(ui.Strong.Of(v.Package+": "), ui.Bad.Of("failed"))
		} else {
			page.line(ui.Strong.Of(v.Package+": "), ui.Good.Of("ok"))
		}
		for _, issue := range v.Errors {
			page.line(ui.Bad.Of("  error    "), ui.Plain.Of(issue.String()))
		}
		for _, issue := range v.Warnings {
			page.line(ui.Warn.Of("  warning  "), ui.Plain.Of(issue.String()))
		}
	}
	page.line(ui.Plain.Of(ui.Join(ui.Count(len(verdicts), "package"), ui.Count(errs, "error"), ui.Count(warnings, "warning"))))
	if page.line(ui.Faint.Of(stable.Caveat)); a.json {
		err = printJSON(a, verdicts)
	} else {
		err = a.out.Print(page.String())
	}
	if err == nil && errs > 0 {
		return exitError{code: exitFailure}
	}
	return err
}
