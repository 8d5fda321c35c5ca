// Package runner is what workflows and suites share: seeing one on-demand run through to its end,
// and the journal that lets another process take over.
package runner

import (
	"context"
	"time"

	"harness/internal/api"
	"harness/internal/reconnect"
	"harness/internal/wait"
	"harness/ledger"
)

// Daemon is the operations on runs. Each may be repeated.
type Daemon interface {
	Preview(context.Context, api.RunRequest) (api.RunPreview, error)
	Start(context.Context, api.RunRequest) (api.StartedRun, error)
	// Follow gives each of a run's events once, and returns after the last.
	Follow(context.Context, api.RunRef, func(api.RunEvent) error) error
	Await(context.Context, api.RunRef) (api.RunResult, error)
	Cancel(context.Context, api.RunRef) (api.RunResult, error)
}

// Over returns the daemon behind a client. Its calls ride out a restart.
func Over(client *api.Client) Daemon { return remote{client} }

type remote struct{ client *api.Client }

func (r remote) Preview(ctx context.Context, request api.RunRequest) (api.RunPreview, error) {
	return reconnect.Call(ctx, r.client, api.PreviewRun, request)
}

func (r remote) Start(ctx context.Context, request api.RunRequest) (api.StartedRun, error) {
	return reconnect.Call(ctx, r.client, api.StartRun, request)
}

func (r remote) Follow(ctx context.Context, run api.RunRef, each func(api.RunEvent) error) error {
	request := api.RunEventsRequest{RunRef: run}
	return reconnect.Through(ctx, r.client, func() error {
		return api.RunEvents.Follow(ctx, r.client, request, func(event api.RunEvent) error {
			request.From = event.Seq + 1
			return each(event)
		})
	})
}

func (r remote) Await(ctx context.Context, run api.RunRef) (api.RunResult, error) {
	return reconnect.Call(ctx, r.client, api.AwaitResult, run)
}

func (r remote) Cancel(ctx context.Context, run api.RunRef) (api.RunResult, error) {
	return reconnect.Call(ctx, r.client, api.CancelRun, run)
}

// startGrace lets a start that Ctrl-C caught halfway name its run, so that the run can be cancelled.
const startGrace = 2 * time.Second

// Start asks for a run. The request must have a Key.
func Start(ctx context.Context, daemon Daemon, request api.RunRequest) (api.StartedRun, error) {
	if err := ctx.Err(); err != nil {
		return api.StartedRun{}, err
	}
	patient, cancel := wait.Outlast(ctx, startGrace)
	defer cancel()
	return daemon.Start(patient, request)
}

// Finish waits for a run to end, and cancels it if ctx is done first. Either way the result is the
// run's own: one that ended just in time keeps its outcome.
func Finish(ctx context.Context, daemon Daemon, run api.RunRef) (api.RunResult, error) {
	result, err := daemon.Await(ctx, run)
	if err != nil && ctx.Err() != nil {
		return daemon.Cancel(context.WithoutCancel(ctx), run)
	}
	return result, err
}

// CutShort reports whether something outside a run ended it, so that it says nothing about its work.
func CutShort(run api.Run) bool {
	switch run.Outcome {
	case ledger.Cancelled, ledger.Interrupted, ledger.Replaced, ledger.Skipped, ledger.Missed:
		return true
	}
	return false
}

// NoModel reports whether an agent's run failed for want of a model to talk to. The next would too.
func NoModel(run api.Run) bool {
	if run.Outcome == ledger.QuotaParked {
		return true
	}
	if run.Outcome != ledger.Failed {
		return false
	}
	switch run.Reason {
	case ledger.ReasonSpawn, ledger.ReasonLoginExpired:
		return true
	case "", ledger.ReasonAgentError:
		return run.Errors["auth"]+run.Errors["quota"]+run.Errors["overloaded"]+run.Errors["other"] > 0
	}
	return false
}

// Why says how a run ended.
func Why(run api.Run) string {
	switch {
	case run.Detail != "" && run.Outcome == ledger.Failed:
		return run.Detail
	case run.Detail != "":
		return string(run.Outcome) + ": " + run.Detail
	case run.Reason != "":
		return string(run.Outcome) + ": " + run.Reason
	}
	return string(run.Outcome)
}
