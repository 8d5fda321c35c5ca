package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/stable"
	"harness/internal/ui"
)

func agentCommand(a *app) *cobra.Command {
	alias := stableCommand(a)
	alias.Hidden = true
	return family(&cobra.Command{
		Use:   "agent",
		Short: "Find, install and upgrade agent packages",
		Long: `An agent package is a harness that someone else wrote, pinned to one commit of a stable.
These verbs read only the local clones, need no daemon, and have a running one reload.`,
		Example: `  harness agent search review
  harness agent install team/reviewer
  harness stable update && harness agent upgrade --all`,
	}, agentSearchCommand(a), agentInfoCommand(a), agentInstallCommand(a), agentUpgradeCommand(a),
		agentListCommand(a), agentUninstallCommand(a), agentPruneCommand(a), alias)
}

func packageRefs(ctx context.Context, store stable.Store) (refs []cobra.Completion) {
	found, _, _ := store.Search(ctx, "", "")
	for _, p := range found {
		refs = append(refs, cobra.CompletionWithDesc(p.Ref, ui.Clean(p.Description)))
	}
	return refs
}

func agentSearchCommand(a *app) *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:               "search [QUERY]",
		Short:             "List the packages whose name or description matches",
		Example:           "  harness agent search review --stable team",
		Args:              needs("[QUERY]"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withStore(func(ctx context.Context, store stable.Store, args []string) error {
			found, skipped, err := store.Search(ctx, strings.Join(args, ""), only)
			switch a.warnOnce(skipped); {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, found)
			case len(found) == 0:
				return a.nothing("no packages", "harness stable list")
			}
			const longest = 200
			table := ui.NewTable(ui.Column{Title: "PACKAGE"}, ui.Column{Title: "VERSION", Min: 8, Drop: 1}, ui.Column{Title: "LICENSE", Min: 10, Drop: 2}, ui.Column{Title: "DESCRIPTION", Min: 20})
			cell := func(text string) ui.Span { return ui.Plain.Of(ui.Truncate(ui.Clean(text), longest)) }
			for _, p := range found {
				table.Row(ui.Strong.Of(p.Ref), cell(p.Version), cell(p.License), cell(p.Description))
			}
			return a.out.Table(table)
		}),
	}
	cmd.Flags().StringVar(&only, "stable", "", "search only the stable of this `NAME`")
	return cmd
}

func readmeFlag(cmd *cobra.Command, full *bool) {
	cmd.Flags().BoolVar(full, "readme-full", false, fmt.Sprintf("show all of the README, not its first %d lines", readmeLines))
}

func agentInfoCommand(a *app) *cobra.Command {
	var full bool
	cmd := &cobra.Command{
		Use:               "info STABLE/PACKAGE[@VERSION]",
		Short:             "Show a package's manifest, requests, README, findings and files",
		Example:           "  harness agent info team/reviewer",
		Args:              needs("STABLE/PACKAGE"),
		ValidArgsFunction: a.completeFromStore(packageRefs),
		RunE: a.withStore(func(ctx context.Context, store stable.Store, args []string) error {
			target, err := stable.ParseTarget(args[0])
			if err != nil {
				return usageError{err}
			}
			report, err := store.Info(ctx, target)
			if err != nil {
				return err
			} else if a.json {
				return printJSON(a, report)
			}
			return printReport(a.out, report, full)
		}),
	}
	readmeFlag(cmd, &full)
	return cmd
}

func agentListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "list",
		Short:             "List the harnesses that come from packages",
		Long:              "NEWER is the head of the clone, as the last `harness stable update` left it, where the package differs there.",
		Example:           "  harness agent list",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withStore(func(ctx context.Context, store stable.Store, _ []string) error {
			list, err := store.List(ctx)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, list)
			case len(list) == 0:
				return a.nothing("no harness comes from a package", "harness agent search")
			}
			table := ui.NewTable(ui.Column{Title: "NAME"}, ui.Column{Title: "PACKAGE"}, ui.Column{Title: "PIN"},
				ui.Column{Title: "VERSION", Min: 8, Drop: 1}, ui.Column{Title: "NEWER"}, ui.Column{Title: "LICENSE", Min: 10})
			for _, h := range list {
				table.Row(ui.Strong.Of(h.Name), ui.Plain.Of(h.Ref), ui.Faint.Of(stable.Short(h.SHA)), ui.Plain.Of(h.Version), ui.Warn.Of(stable.Short(h.Newer)), ui.Plain.Of(h.License))
				if h.Problem != "" {
					table.Note(ui.Bad.Of(h.Problem))
				} else if h.Overridden {
					table.Note(ui.Warn.Of("has high findings, accepted with --force-unsafe"))
				}
			}
			return a.out.Table(table)
		}),
	}
}

func agentUninstallCommand(a *app) *cobra.Command {
	var o gateOptions
	cmd := &cobra.Command{
		Use:     "uninstall NAME",
		Short:   "Remove a harness that came from a package",
		Long:    "Remove its table from the config. Its pin stays until `harness agent prune`.",
		Example: "  harness agent uninstall reviewer --yes",
		Args:    needs("NAME"),
		ValidArgsFunction: a.completeFromStore(func(ctx context.Context, store stable.Store) (names []cobra.Completion) {
			list, _ := store.List(ctx)
			for _, h := range list {
				names = append(names, ui.Clean(h.Name))
			}
			return names
		}),
		RunE: a.withStore(func(ctx context.Context, store stable.Store, args []string) error {
			source, err := store.Uninstall(ctx, args[0], a.session(o))
			if err != nil {
				return err
			}
			if a.reloadIfRunning(ctx); a.json {
				return printJSON(a, struct {
					Name   string `json:"name"`
					Source string `json:"source"`
				}{args[0], source})
			}
			return a.done(fmt.Sprintf("uninstalled %s (%s)", args[0], source), "its pin stays until: harness agent prune")
		}),
	}
	cmd.Flags().BoolVarP(&o.Yes, "yes", "y", false, "do not ask")
	return cmd
}

func agentPruneCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "prune",
		Short:             "Remove the pins that the global config does not refer to",
		Long:              "Project files are not read: a pin that only one of those uses is removed, and its next `up` says so.",
		Example:           "  harness agent prune",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withStore(func(ctx context.Context, store stable.Store, _ []string) error {
			pruned, err := store.Prune(ctx, a.stalePackages(ctx))
			if err != nil {
				return err
			} else if a.json {
				return printJSON(a, pruned)
			}
			page := sheet{theme: a.out.Theme}
			for _, source := range pruned.Removed {
				page.line(ui.Plain.Of("removed " + source))
			}
			for _, held := range pruned.Kept {
				why := fmt.Sprintf("%s of %s points into it", held.Key, held.Harness)
				if held.Key == "" {
					why = held.Harness + " may run from it until it is restarted"
				}
				page.line(ui.Plain.Of("kept " + held.Source + ": " + why))
			}
			if err := a.out.Print(page.String()); err != nil {
				return err
			}
			return a.done("pruned "+ui.Count(len(pruned.Removed), "pin")+"; project files were not consulted", "")
		}),
	}
}

// stalePackages names, by package, a harness that runs as it was before its table changed. With no daemon, nothing runs.
func (a *app) stalePackages(ctx context.Context) map[string]string {
	rows, _ := call(ctx, a, api.Rows, api.RowsRequest{})
	stale := map[string]string{}
	if names := staleNames(rows); len(names) > 0 {
		harnesses, _ := call(ctx, a, api.List, api.ListRequest{Names: names})
		for _, h := range harnesses {
			if ref, _, sourced := strings.Cut(h.Source, "@"); sourced {
				stale[ref] = h.Name
			}
		}
	}
	return stale
}
