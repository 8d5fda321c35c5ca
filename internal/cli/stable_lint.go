package cli

import (
	"context"

	"github.com/spf13/cobra"

	"harness/internal/stable"
	"harness/internal/ui"
)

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
