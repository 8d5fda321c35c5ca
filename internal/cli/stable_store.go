package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/stable"
)

func (a *app) store() (stable.Store, error) {
	layout, err := a.layout()
	if err != nil {
		return stable.Store{}, err
	}
	path, err := a.configFile()
	return stable.Store{Layout: layout, Config: path}, err
}

// withStore is the RunE of a verb that works on the package store.
func (a *app) withStore(run func(ctx context.Context, store stable.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		collectRarely()
		store, err := a.store()
		if err != nil {
			return err
		}
		return run(cmd.Context(), store, args)
	}
}

// completeFromStore completes a first argument. A store that cannot be read offers nothing.
func (a *app) completeFromStore(choices func(context.Context, stable.Store) []cobra.Completion) cobra.CompletionFunc {
	return firstOnly(completeWith(func(ctx context.Context) []cobra.Completion {
		store, err := a.store()
		if err != nil {
			return nil
		}
		return choices(ctx, store)
	}))
}

// reloadIfRunning has a running daemon take up the config, and names those that need a restart. The edit stands either way.
func (a *app) reloadIfRunning(ctx context.Context) (stale []string) {
	rows, err := call(ctx, a, api.Reload, api.None{})
	if err != nil && !problem.Is(err, api.CodeDaemonDown) {
		a.warn("the config was written, but the daemon has not taken it up: " + err.Error())
	}
	return staleNames(rows)
}

// eachReported goes on past an item that fails, reports each failure, and then fails itself.
func eachReported[T any](ctx context.Context, a *app, items []T, do func(T) error) (result error) {
	for _, item := range items {
		if err := do(item); err != nil && errors.Is(err, ctx.Err()) {
			return err
		} else if err != nil {
			a.report(problem.From(err))
			result = exitError{code: exitFailure}
		}
	}
	return result
}
