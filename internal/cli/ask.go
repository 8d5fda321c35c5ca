package cli

import (
	"context"
	"crypto/rand"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/runner"
	"harness/internal/ui"
	"harness/ledger"
)

// Exit codes of a run that was asked for.
const (
	exitBlocked   = 3
	exitCancelled = 6
)

// placePatience is how long an admission may take before the wait is explained.
const placePatience = 2 * time.Second

// ask starts a run, shows it, and ends with its exit code. The run ends if the caller is told to.
func ask(ctx context.Context, a *app, request api.RunRequest, quiet bool) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	daemon := runner.Over(client)
	started, err := admitRun(ctx, a, daemon, request, quiet)
	if err != nil {
		return err
	}
	ref := api.RefOf(started.Run)
	progress := &progress{app: a, to: a.errs, quiet: quiet}
	progress.line(ui.Good.Of("● "), ui.Strong.Of(ref.String()), ui.Faint.Of(" "+ui.Join(started.Run.Agent, started.Run.Workdir)))
	if err := daemon.Follow(ctx, ref, progress.event); ctx.Err() != nil {
		stop()
		cancelled, err := daemon.Cancel(context.WithoutCancel(ctx), ref)
		if err == nil {
			progress.line(endedLine(&cancelled.Run)...)
		}
		return exitError{exitInterrupted, err}
	} else if err != nil {
		return err
	}
	result, err := daemon.Await(ctx, ref)
	if err != nil {
		return err
	}
	if err := progress.answer(result); err != nil {
		return err
	}
	return askExit(result)
}

// admitRun rides out a daemon restart: the key makes asking twice safe.
func admitRun(ctx context.Context, a *app, daemon runner.Daemon, request api.RunRequest, quiet bool) (started api.StartedRun, err error) {
	request.Key = rand.Text()
	err = a.withDaemon(ctx, func() (err error) {
		if !a.json && !quiet {
			defer time.AfterFunc(placePatience, func() { a.note("waiting for a place under max_concurrent") }).Stop()
		}
		started, err = runner.Start(ctx, daemon, request)
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = exitError{code: exitInterrupted}
	}
	return started, err
}

func askExit(result api.RunResult) error {
	ref := api.RefOf(result.Run).String()
	switch outcome := result.Run.Outcome; {
	case result.Blocked():
		return exitError{exitBlocked, problem.New("blocked", "the agent was refused "+strings.Join(result.Run.Denied, ", ")).
			Fix("allow it with allowed_tools, or go on with: harness continue " + ref + " --auto-accept TEXT")}
	case outcome == ledger.Success && result.SchemaError != "":
		return problem.New("schema_mismatch", "the answer does not meet the output schema: "+result.SchemaError).Fix("read it: harness show " + ref)
	case outcome == ledger.Success:
		return nil
	case outcome == ledger.TimedOut:
		return exitError{code: exitTimeout}
	case outcome == ledger.Cancelled:
		return exitError{code: exitCancelled}
	}
	return exitError{code: exitFailure}
}
