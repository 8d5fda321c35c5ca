package cli

import (
	"os"

	"github.com/spf13/cobra"

	"harness/internal/mcp"
)

func mcpCommand(a *app) *cobra.Command {
	var control bool
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the fleet to an agent as MCP tools",
		Long: `Serve the Model Context Protocol on stdin and stdout, for an agent CLI to launch.
The tools only read, unless you allow control.`,
		Example: `  claude mcp add harness -- harness mcp
  harness mcp --allow-control`,
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.client()
			if err != nil {
				return err
			}
			return mcp.Serve(cmd.Context(), client, control, a.in, os.Stdout)
		},
	}
	cmd.Flags().BoolVar(&control, "allow-control", false, "also serve start, stop, restart, trigger, send and wait")
	return cmd
}
