package cli

import (
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/ui"
)

func describeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "describe NAME",
		Aliases: []string{"status"},
		Short:   "Show one harness in detail",
		Long: `Show a harness's state and the cause of its last failure, whether its agent is making progress,
its child processes and viewers, and the config it runs with.`,
		Example: `  harness describe reviewer
  harness describe reviewer --json | jq .last_successful_call_at`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeName(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := callNamed(cmd.Context(), a, api.Describe, args[0])
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, h)
			}
			return a.out.Fields(ui.Describe(&h, time.Now()))
		},
	}
}
