package cli

import (
	"cmp"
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

// progress shows a run's events: as JSON lines on stdout, or else for a person.
type progress struct {
	*app
	to    *ui.Output
	quiet bool
	said  []ui.Span // a message, held back until it is known not to be the answer
}

func (p *progress) line(spans ...ui.Span) {
	if !p.quiet && !p.json {
		_ = p.to.Line(spans...) // the answer and the exit code do not depend on it
	}
}

func (p *progress) event(event api.RunEvent) error {
	if p.json {
		return printJSONLine(p.app, event)
	}
	tone, text := ui.Faint, event.Text
	if event.Type == api.ToolDenied || event.Payload.Error != "" {
		tone = ui.Warn
	}
	if p.to.Width > 0 { // a terminal that nobody has sized has none
		text = ui.Truncate(text, p.to.Width-2)
	}
	if event.Type == api.RunCompleted || text == "" && !event.Type.Terminal() || event.Type == api.AgentSession {
		return nil
	}
	if p.said != nil {
		p.line(p.said...)
	}
	if p.said = nil; event.Type == api.AssistantMessage {
		p.said = []ui.Span{tone.Of("  " + text)}
	} else if text != "" {
		p.line(tone.Of("  " + text))
	}
	return nil
}

// answer prints how a run ended and, on stdout, what it gave.
func (p *progress) answer(result api.RunResult) error {
	if p.said != nil && result.Answer == "" {
		p.line(p.said...)
	}
	if !p.quiet || result.Run.Outcome == ledger.Success {
		p.line(endedLine(&result.Run)...)
	} else if !p.json {
		_ = p.to.Line(endedLine(&result.Run)...) // even --quiet says why there is no answer
	}
	text := cmp.Or(string(result.Structured), result.Answer)
	if result.Run.Agent == "" || text == "" && result.Run.Outcome == ledger.Success {
		text = result.Output
	}
	if p.json || result.SchemaError != "" {
		return nil
	}
	return p.out.Print(endLine(text))
}

func endedLine(run *api.Run) []ui.Span {
	spans := resultLine(api.RefOf(*run).String(), run)
	facts := &spans[len(spans)-1]
	_, rest, _ := strings.Cut(facts.Text, "#")
	facts.Text = strings.TrimLeft(rest, "0123456789") // the name has the id already
	return spans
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
