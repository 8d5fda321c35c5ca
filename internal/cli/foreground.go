package cli

import (
	"context"
	"os"

	"harness/internal/daemon"
	"harness/internal/problem"
	"harness/internal/service"
)

// runForeground is the daemon itself. It handles its own signals.
func runForeground(ctx context.Context, a *app, flags map[string]string) error {
	layout, err := a.layout()
	if err != nil {
		return err
	}
	// Asked now, because the daemon clears both.
	firstStartOfService := os.Getenv("NOTIFY_SOCKET") != "" && os.Getenv("LISTEN_FDS") == ""
	if err = daemon.Run(ctx, daemon.Options{Layout: layout, Flags: flags}); err == nil {
		return nil
	}
	service.RecordFailure(layout, err)
	if firstStartOfService && !problem.Is(err, problem.Internal) {
		return exitError{service.ExitFinal, err} // it holds no agent's terminal, and trying again would not help
	}
	return err
}
