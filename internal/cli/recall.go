package cli

import (
	"context"
	"strings"

	"harness/internal/api"
	"harness/internal/history"
	"harness/internal/problem"
	"harness/ledger"
)

// recall asks the daemon about the past or, if none runs, reads the files itself and says so.
func recall[In, Out any](
	ctx context.Context, a *app, op api.Op[In, Out], read func(*history.History, context.Context, In) (Out, error), in In,
) (out Out, fromFiles bool, err error) {
	if out, err = call(ctx, a, op, in); !problem.Is(err, api.CodeDaemonDown) {
		return out, false, err
	} else if a.hostFlag != "" {
		return out, true, a.runThere(ctx)
	}
	layout, err := a.layout()
	if err != nil {
		return out, true, err
	}
	records, err := ledger.OpenReadOnly(layout.Ledger())
	if err != nil {
		return out, true, err
	}
	// An error stays the only line on stderr, where a script may be reading it as JSON.
	if out, err = read(history.New(layout, records, nil), ctx, in); err == nil {
		a.note("the daemon is not running; reading the files in " + layout.State)
	}
	return out, true, err
}

// globalNames drops the slash that other verbs need to name a global harness inside a project.
func globalNames(typed []string) []string {
	for i := range typed {
		typed[i] = strings.TrimPrefix(typed[i], "/")
	}
	return typed
}
