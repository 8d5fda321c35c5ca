package workflow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/runner"
	"harness/ledger"
)

func (w *Walk) step(ctx context.Context, a *attempt, step *Node) (passed bool, err error) {
	at := a.session + "." + step.ID
	w.ran++
	w.emit(Event{Kind: StepStarted, Path: step.Path, State: step.State})
	result, err := w.once(at, func() (line, error) {
		if step.Kind == Operator {
			return line{}, w.pause(at, step)
		}
		return w.work(ctx, a, step, at)
	})
	if err != nil {
		return false, err
	}
	if result.Code != "" {
		w.warn(result.Code, step.Path+": "+result.Note)
	}
	finished := Event{Kind: StepFinished, Path: step.Path, Failed: &result.Failed, Note: result.Note, Cost: result.Cost}
	if result.Run != nil {
		finished.Run = result.Run.String()
	}
	w.emit(finished)
	w.caughtUp()

	switch {
	case result.Conversation:
		a.conversation, a.unheard = result.Run, nil
	case step.Kind == Command && result.Run != nil:
		a.unheard = append(a.unheard, commandReport(step, result))
	}
	for _, name := range a.section.Gives {
		if value := result.Gives[name]; value != nil && string(value) != "null" {
			a.given[name] = value
		}
	}
	if result.Failed {
		w.failed++
	}
	return !result.Failed, nil
}

// pause hands over to the operator, whose resume passes the step. It is recorded only after it has
// been shown: a crash in between must ask again, not pass a step that nobody saw.
func (w *Walk) pause(at string, step *Node) error {
	ending := w.ending(FlowPaused)
	ending.Path, ending.Reason, ending.Reached = step.Path, step.Prompt, w.ran
	if err := w.Report.End(ending); err != nil {
		return err
	}
	return cmp.Or(w.State.journal.Commit(line{At: at, Done: true}), errPaused)
}

// refusal fails a step before it has a run.
type refusal struct{ code, why string }

func (r refusal) Error() string { return r.why }

// work sees a step's run through: one that an earlier process left, or else a new one.
func (w *Walk) work(ctx context.Context, a *attempt, step *Node, at string) (line, error) {
	denied, err := w.deniedAtStart(step, at)
	if err != nil {
		return line{}, err
	}
	var run *api.RunRef
	tries := 0
	for _, l := range w.State.past[at] {
		if run = l.Run; l.Void {
			run, tries = nil, tries+1
		}
	}
	for ; ; run, tries = nil, tries+1 {
		if run == nil {
			key := fmt.Sprintf("flow/%s/%x/%d", w.State.ID, sha256.Sum256([]byte(at)), tries)
			started, err := w.start(ctx, a, step, key)
			if refused, ok := errors.AsType[refusal](err); ok {
				// The step may be running already, and have removed a file that it was given. A bare key finds its run.
				earlier, lookup := w.Daemon.Start(ctx, api.RunRequest{Key: key})
				if problem.Is(lookup, api.CodeBadRequest) {
					return line{Failed: true, Code: refused.code, Note: refused.why}, nil
				}
				started, err = api.RefOf(earlier.Run), lookup
			}
			if err != nil {
				return line{}, fmt.Errorf("%s: %w", step.Path, err)
			}
			run = &started
			if err := w.State.journal.Note(line{At: at, Run: run}); err != nil {
				return line{}, err
			}
		}
		ended, result, err := w.watch(ctx, step, *run)
		if err == nil && !result.Void && denied != nil {
			err = w.checkNothingDeniedWasMade(step, denied)
		}
		if err != nil || !result.Void {
			return result, err
		}
		result.At = at
		if err := w.State.journal.Commit(result); err != nil {
			return line{}, err
		}
		switch w.spend(result); {
		case ended.EndedAt.Before(w.began): // the resume is the answer to what ended it
		case ended.Outcome == ledger.Cancelled:
			return line{}, problem.Newf(CodeCancelled, "%s: its run %s was cancelled", step.Path, run)
		default:
			return line{}, problem.Newf(CodeAborted, "%s: its run %s gave no verdict: %s", step.Path, run, runner.Why(ended))
		}
	}
}

func (w *Walk) start(ctx context.Context, a *attempt, step *Node, key string) (api.RunRef, error) {
	request := w.request(step, w.Env)
	box, err := sandboxFor(w.Workspace, w.Scope, step.Scope)
	if err != nil {
		return api.RunRef{}, refusal{"step-scope", err.Error()}
	}
	request.Sandbox = cmp.Or(box, request.Sandbox)
	if err := w.limit(&request, step); err != nil {
		return api.RunRef{}, err
	}
	if request.Key = key; step.Kind == LLM {
		if request.Text, err = w.message(a, step); err != nil {
			return api.RunRef{}, err
		}
		request.Continue = a.conversation
		request.OutputSchema = answerSchema(a.section.Gives, w.Agent.Kind == "codex")
		// A continued run would otherwise inherit the mounts of the step before it.
		if request.Sandbox == nil && slices.ContainsFunc(a.section.Nodes, func(n *Node) bool { return n.Kind == LLM && len(n.Scope) > 0 }) {
			request.Sandbox = &api.RunSandbox{}
		}
	}
	started, err := runner.Start(ctx, w.Daemon, request)
	if request.Continue != nil && (problem.Is(err, api.CodeNotContinuable) || problem.Is(err, api.CodeRunPruned) || problem.Is(err, api.CodeUnknownRun)) {
		w.warn("session-lost", fmt.Sprintf("%s begins a new conversation: %v", step.Path, err))
		request.Continue = nil
		started, err = runner.Start(ctx, w.Daemon, request)
	}
	return api.RefOf(started.Run), err
}
