package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/doctor"
	"harness/internal/ui"
)

func doctorCommand(a *app) *cobra.Command {
	var options doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, the daemon and this host",
		Long: `Check the config, the daemon, systemd and every harness, and give the fix for each finding.
It works with no daemon. It exits 1 if a check fails; warnings exit 0.`,
		Example: `  harness doctor
  harness doctor --notify-test`,
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		Annotations:       map[string]string{noSkewWarning: "yes"},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			collectRarely()
			options.Flags = a.globalFlags()
			if options.Instance, err = a.instance(options.Flags); options.Instance.Client == nil {
				return err // a wrong setting is one of the findings
			}
			if options.ConfigFile, err = a.configFile(); err != nil {
				return err
			}
			spinner := a.spin("checking")
			report, err := doctor.Run(cmd.Context(), options)
			spinner.Stop()
			switch {
			case err != nil:
			case a.json:
				err = printJSON(a, report)
			default:
				err = a.out.Print(renderReport(report, a.out.Theme, a.out.Width))
			}
			if err == nil && report.Summary().Failed > 0 {
				return exitError{code: exitFailure}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&options.NotifyTest, "notify-test", false, "have the daemon run the [notify] command once")
	return cmd
}

func renderReport(report doctor.Report, theme *ui.Theme, width int) string {
	const verdictWidth = len("x error  ")
	nameWidth := 0
	for _, check := range report.Checks {
		nameWidth = max(nameWidth, len(check.Name)+2)
	}
	var out strings.Builder
	indent := verdictWidth + nameWidth
	for _, check := range report.Checks {
		verdict, detail := ui.Bad.Of("✖ error  "), ui.Plain.Of(check.Detail)
		switch check.Status {
		case api.CheckOK:
			verdict, detail.Tone = ui.Good.Of("✔ ok     "), ui.Faint
		case api.CheckWarn:
			verdict = ui.Warn.Of("! warn   ")
		}
		out.WriteString(theme.Line(verdict, ui.Strong.Of(fmt.Sprintf("%-*s", nameWidth, check.Name))) + theme.Hang(detail, indent, width) + "\n")
		for hint := range strings.Lines(check.Hint) {
			out.WriteString(strings.Repeat(" ", indent) + theme.Paint(ui.Accent, "→ ") + theme.Hang(ui.Accent.Of(strings.TrimSpace(hint)), indent+2, width) + "\n")
		}
	}
	var changed ui.Fields
	for _, name := range slices.Sorted(maps.Keys(report.Settings)) {
		if setting := report.Settings[name]; setting.Source != "default" {
			changed.Add(name, setting.Value+" ("+setting.Source+")")
		}
	}
	if settings := changed.Render(theme, width); settings != "" {
		out.WriteString("\n" + theme.Paint(ui.Strong, "Settings that are not the default") + "\n" + settings)
	}
	summary := report.Summary()
	fmt.Fprintf(&out, "\n%d passed, %d warned, %d failed\n", summary.Passed, summary.Warned, summary.Failed)
	return out.String()
}
