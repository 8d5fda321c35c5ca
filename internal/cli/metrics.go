package cli

import (
	"github.com/spf13/cobra"

	"harness/internal/api"
)

func metricsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "metrics",
		Short:             "Print the Prometheus metrics",
		Long:              "Print the metrics in Prometheus's text format. This needs no open port.",
		Example:           "  harness metrics > /var/lib/node_exporter/harness.prom",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := call(cmd.Context(), a, api.Metrics, api.None{})
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, struct {
					Text string `json:"text"`
				}{text})
			}
			return a.out.Print(text)
		},
	}
}
