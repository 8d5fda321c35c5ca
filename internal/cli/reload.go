package cli

import (
	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/ui"
)

func reloadCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Apply the config as it is now",
		Long: `Read the config and its drop-ins again. New harnesses are added and removed ones are stopped.
A running harness that changed is left alone until it is restarted. A broken config changes nothing.`,
		Example:           "  harness plan && harness reload",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			spinner := a.spin("reloading")
			rows, err := call(cmd.Context(), a, api.Reload, api.None{})
			spinner.Stop()
			switch {
			case err != nil:
				return err
			case a.json:
				return printReply(cmd.Context(), a, api.List, api.ListRequest{})
			}
			return a.done("reloaded — "+ui.Count(len(rows), "harness"), ui.Labelled("restart to apply", staleNames(rows)))
		},
	}
}

// staleNames lists the harnesses that need a restart to follow the config.
func staleNames(rows []api.Row) (names []string) {
	for h := range api.Harnesses(rows) {
		if h.ConfigChanged {
			names = append(names, h.Name)
		}
	}
	return names
}
