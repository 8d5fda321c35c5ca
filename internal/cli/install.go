package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/service"
)

func daemonInstallCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Enable the daemon as a user service, and start it",
		Long: `Enable the daemon as a systemd user service that starts at login or, with linger, at boot.
The unit keeps this binary's path, this shell's PATH and any flags: install again to change them.`,
		Example:           "  harness daemon install && loginctl enable-linger",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, typed := cmd.Context(), a.typedSettings(cmd)
			instance, err := a.instance(typed)
			if err != nil {
				return err
			}
			installed, err := instance.Install(ctx)
			if err != nil {
				return err
			}
			started, err := a.startDaemon(ctx, typed)
			switch {
			case err != nil:
				a.note(installed.Unit + " is installed and enabled")
				return err
			case started.Already && started.Unit == installed.Unit:
				a.note("the running daemon takes up the new settings at: harness daemon restart")
			case started.Already:
				a.note("another daemon is running; to replace it: harness daemon stop && harness daemon start")
			}
			if a.warnOfLinger(); a.json {
				return printJSON(a, installed)
			}
			return a.done("installed and enabled "+installed.Unit, strings.Join(installed.Files, "\n"))
		},
	}
	settingFlags(cmd)
	return cmd
}

func daemonUninstallCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "uninstall",
		Short: "Disable the user service and remove its files",
		Long: `Undo install. A daemon that runs from the removed unit is stopped, with its harnesses.
Config, state and logs stay.`,
		Example:           "  harness daemon uninstall",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		Annotations:       map[string]string{noSkewWarning: "yes"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			instance, err := a.instance(a.globalFlags())
			if instance.Client == nil { // a wrong setting does not matter here
				return err
			}
			if daemon, err := call(ctx, a, api.Status, api.None{}); err == nil && instance.RunsFromFile(daemon.Unit) {
				a.note("stopping the daemon and its harnesses")
				if err := a.stopDaemon(ctx, daemon, api.ShutdownRequest{}); err != nil {
					return err
				}
			} else if err == nil {
				a.note("the daemon keeps running until: harness daemon stop")
			}
			var removed service.Installation
			switch removed, err = instance.Uninstall(ctx); {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, removed)
			case len(removed.Files) == 0:
				return a.done(removed.Unit+" is not installed", "")
			}
			return a.done("uninstalled "+removed.Unit, strings.Join(removed.Files, "\n"))
		},
	}
}
