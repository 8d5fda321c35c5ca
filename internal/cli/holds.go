package cli

import (
	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/problem"
)

func pauseCommand(a *app) *cobra.Command {
	return freezerCommand(a, api.Pause, func(h *api.Harness) bool { return h.PID > 0 && !h.Paused }, &cobra.Command{
		Use:     "pause NAME",
		Short:   "Freeze a harness's processes",
		Long:    "Freeze every process of a harness. They keep their memory and use no CPU until unpause.",
		Example: "  harness pause reviewer",
	})
}

func unpauseCommand(a *app) *cobra.Command {
	return freezerCommand(a, api.Unpause, func(h *api.Harness) bool { return h.Paused }, &cobra.Command{
		Use:     "unpause NAME",
		Short:   "Thaw a paused harness",
		Example: "  harness unpause reviewer",
	})
}

func freezerCommand(a *app, op api.Op[api.NameRequest, api.Harness], offer func(*api.Harness) bool, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = needs("NAME"), a.completeName(offer)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		h, err := callNamed(cmd.Context(), a, op, args[0])
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a, h)
		}
		return a.printLabel(&h)
	}
	return cmd
}

func drainCommand(a *app) *cobra.Command {
	var request api.DrainRequest
	cmd := drainingCommand(a, api.Drain, &request, &cobra.Command{
		Use:   "drain [NAME...]",
		Short: "Let running work finish, and start nothing new",
		Long: `Hold harnesses, or all of them, so that nothing new starts. A live process is left alone and a
queued firing waits. undrain, or a daemon restart, lifts the hold.`,
		Example: `  harness drain nightly
  harness drain --wait --timeout 30m && sudo reboot`,
	})
	cmd.Flags().BoolVar(&request.Discard, "discard", false, "cancel queued firings")
	cmd.Flags().BoolVar(&request.Wait, "wait", false, "return when they are idle")
	cmd.Flags().DurationVar(&request.Timeout, "timeout", 0, "wait for at most this `LENGTH`, then exit 124")
	return cmd
}

func undrainCommand(a *app) *cobra.Command {
	return drainingCommand(a, api.Undrain, new(api.DrainRequest), &cobra.Command{
		Use:     "undrain [NAME...]",
		Short:   "Lift a drain",
		Example: "  harness undrain",
	})
}

func drainingCommand(a *app, op api.Op[api.DrainRequest, []api.Harness], request *api.DrainRequest, cmd *cobra.Command) *cobra.Command {
	all := cmd.Flags().BoolP("all", "a", false, "every harness, as with no name")
	cmd.ValidArgsFunction = a.completeNames(nil)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case *all && len(args) > 0:
			return usagef("give names or --all, not both")
		case request.Timeout < 0:
			return usagef("--timeout cannot be negative")
		}
		if request.Names, err = a.qualifyAll(cmd.Context(), args); err != nil {
			return err
		}
		request.Wait = request.Wait || request.Timeout > 0
		spinner := a.spin("waiting for running work")
		harnesses, err := call(cmd.Context(), a, op, *request)
		spinner.Stop()
		switch {
		case problem.Is(err, api.CodeDrainTimeout):
			return exitError{exitTimeout, err}
		case err != nil:
			return err
		case a.json:
			return printJSON(a, harnesses)
		}
		for i := range harnesses {
			if err := a.printLabel(&harnesses[i]); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}
