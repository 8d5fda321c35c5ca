package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"harness/internal/config"
	"harness/internal/stable"
	"harness/internal/ui"
)

// gateOptions are the flags that install and upgrade share.
type gateOptions struct {
	stable.Session
	fullReadme bool
}

func (o *gateOptions) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&o.Yes, "yes", "y", false, "do not ask; this clears no high finding, request for write or review")
	flags.BoolVar(&o.AcceptDefaults, "accept-defaults", false, "write every key that the package suggests")
	flags.BoolVar(&o.ForceUnsafe, "force-unsafe", false, "accept high findings, after retyping the package's name on a terminal")
	readmeFlag(cmd, &o.fullReadme)
}

// session asks on stderr. With --json the report goes there too, so that stdout holds only the result.
func (a *app) session(o gateOptions) stable.Session {
	s, out := o.Session, a.out
	if a.json {
		out = a.errs
	}
	s.Show = func(r *stable.Report) error { return printReport(out, r, o.fullReadme) }
	s.Tell = func(text string) { _ = a.errs.Line(ui.Warn.Of(visible(text))) } // as in note
	if term.IsTerminal(int(a.in.Fd())) {
		s.Ask = func(ctx context.Context, prompt string) (string, error) { return a.errs.Ask(ctx, a.lines(), prompt) }
	}
	return s
}

func agentInstallCommand(a *app) *cobra.Command {
	var o gateOptions
	var name string
	var replace bool
	cmd := &cobra.Command{
		Use:   "install STABLE/PACKAGE[@VERSION]",
		Short: "Pin a package and make it the source of a harness",
		Long: `Show the package and what a scan finds in it, ask, then pin it and write source in [harness.NAME].
VERSION is a tag, a branch or a commit; by default, the head of the clone. Nothing in the package is run.
To roll back, install the old commit: one that is still pinned needs no clone.`,
		Example: `  harness agent install team/reviewer
  harness agent install team/reviewer@v1.2 --as nightly --yes --accept-defaults`,
		Args:              needs("STABLE/PACKAGE"),
		ValidArgsFunction: a.completeFromStore(packageRefs),
		RunE: a.withStore(func(ctx context.Context, store stable.Store, args []string) error {
			target, err := stable.ParseTarget(args[0])
			if err != nil {
				return usageError{err}
			}
			outcome, err := store.Install(ctx, target, name, replace, a.session(o))
			if err != nil {
				return err
			}
			stale := a.reloadIfRunning(ctx)
			if a.json {
				return printJSON(a, outcome)
			}
			err = a.printOutcome(fmt.Sprintf("installed %s as %s", outcome.Source, outcome.Name), outcome, stale)
			if err != nil || len(outcome.Env) == 0 {
				return err
			}
			page := sheet{theme: a.out.Theme}
			page.heading(fmt.Sprintf("It reads these variables. Put them in a file, and name it with env_file in %s:", outcome.File))
			return a.out.Print(page.String() + ui.CleanLines(stable.Skeleton(outcome.Env)))
		}),
	}
	o.declare(cmd)
	cmd.Flags().StringVar(&name, "as", "", "the harness's `NAME` (default the package's)")
	cmd.Flags().BoolVar(&replace, "replace", false, "let the harness switch from another package")
	return cmd
}

func agentUpgradeCommand(a *app) *cobra.Command {
	var o gateOptions
	var all bool
	cmd := &cobra.Command{
		Use:   "upgrade STABLE/PACKAGE[@VERSION] | --all",
		Short: "Move harnesses to another version, after a review",
		Long: `Show what changed in the package, then move every harness that comes from it to the new pin.
Each change to a value that a harness runs with is yours to keep or take, on a terminal: --yes refuses those.
This reads the local clone, so run harness stable update first.`,
		Example: `  harness stable update && harness agent upgrade team/reviewer
  harness agent upgrade --all --yes`,
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				return needs()(cmd, args)
			}
			return needs("STABLE/PACKAGE or --all")(cmd, args)
		},
		ValidArgsFunction: a.completeFromStore(func(_ context.Context, store stable.Store) (refs []cobra.Completion) {
			targets, _ := store.Targets()
			for _, target := range targets {
				refs = append(refs, target.Ref())
			}
			return refs
		}),
		RunE: a.withStore(func(ctx context.Context, store stable.Store, args []string) error {
			if all {
				targets, err := store.Targets()
				if err != nil {
					return err
				} else if len(targets) == 0 && !a.json {
					return a.nothing("no harness comes from a package", "harness agent search")
				}
				return a.upgrade(ctx, store, targets, o)
			}
			target, err := stable.ParseTarget(args[0])
			if err != nil {
				return usageError{err}
			}
			return a.upgrade(ctx, store, []stable.Target{target}, o)
		}),
	}
	o.declare(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "upgrade every package that a harness comes from")
	return cmd
}

func (a *app) upgrade(ctx context.Context, store stable.Store, targets []stable.Target, o gateOptions) error {
	var all []stable.Outcome
	err := eachReported(ctx, a, targets, func(target stable.Target) error {
		outcomes, err := store.Upgrade(ctx, target, a.session(o))
		switch {
		case err != nil, len(outcomes) == 0 && a.json:
			return err
		case len(outcomes) == 0:
			return a.done(target.Ref()+" is up to date", "to look for a newer version: harness stable update "+target.Stable)
		}
		stale := a.reloadIfRunning(ctx)
		if all = append(all, outcomes...); a.json {
			return nil
		}
		for _, outcome := range outcomes {
			err = cmp.Or(err, a.printOutcome(fmt.Sprintf("upgraded %s to %s", outcome.Name, outcome.Source), outcome, stale))
		}
		return err
	})
	if a.json {
		return cmp.Or(printJSON(a, all), err)
	}
	return err
}

func (a *app) printOutcome(headline string, outcome stable.Outcome, stale []string) error {
	page := sheet{theme: a.out.Theme}
	for _, c := range outcome.Written {
		page.line(ui.Good.Of("  wrote    "), ui.Plain.Of(c.Key+" = "+c.Value))
	}
	for _, c := range outcome.Skipped {
		page.line(ui.Warn.Of("  skipped  "), ui.Plain.Of(c.Key+" = "+c.Value), ui.Faint.Of(": "+c.Reason))
	}
	name := config.ShellLine([]string{outcome.Name})
	if strings.Contains(outcome.Previous, "@") && outcome.Previous != outcome.Source {
		page.line(ui.Faint.Of(a.hint("  to go back: harness agent install " + outcome.Previous + " --as " + name)))
	}
	if slices.Contains(stale, outcome.Name) {
		page.line(ui.Warn.Of(a.hint("  it still runs as it was; to apply: harness restart " + name)))
	}
	return cmp.Or(a.done(headline, ""), a.out.Print(page.String()))
}
