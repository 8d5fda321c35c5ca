package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"harness/internal/attach"
	"harness/internal/tui"
)

// runBare is harness with no verb: the dashboard for a person, the list for anything else.
func runBare(ctx context.Context, a *app) error {
	if !a.interactive() || a.json || os.Getenv("TERM") == "dumb" {
		return runList(ctx, a, listOptions{})
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	options := tui.Options{Where: cmp.Or(a.hostFlag, "local"), Env: os.Environ()}
	if a.hostFlag == "" {
		options.StartDaemon = func(ctx context.Context) error {
			instance, err := a.instance(a.globalFlags())
			if err == nil {
				_, err = instance.Start(ctx)
			}
			return err
		}
	}
	err = tui.Run(ctx, client, options)
	if signalled, ok := errors.AsType[attach.Signalled](err); ok {
		return exitError{code: 128 + int(signalled.Signal)}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
