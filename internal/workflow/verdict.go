package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"harness/internal/api"
	"harness/internal/runner"
	"harness/ledger"
)

// watch follows a run to its end, and judges it.
func (w *Walk) watch(ctx context.Context, step *Node, run api.RunRef) (api.Run, line, error) {
	m, stopped := &meter{card: w.Card, model: w.Agent.Model}, ""
	if step.Kind == LLM {
		// The result stands without its events, and waiting for it reports a daemon that is gone.
		_ = w.Daemon.Follow(ctx, run, func(event api.RunEvent) error {
			w.emit(Event{Kind: StepEvent, Path: step.Path, Run: event.Run, Event: &event})
			if event.Type == api.UsageDelta && event.Payload.TurnUsage != nil {
				m.turn(event.Payload.Model, *event.Payload.TurnUsage)
			}
			if event.Type == api.ToolCallCompleted && event.Payload.Tool != answerTool { // another turn is about to begin
				if stopped = w.overspent(m); stopped != "" {
					return errors.New(stopped)
				}
			}
			return nil
		})
	}
	if stopped != "" {
		_, _ = w.Daemon.Cancel(ctx, run) // likewise
	}
	ended, err := runner.Finish(ctx, w.Daemon, run)
	if err != nil {
		return api.Run{}, line{}, fmt.Errorf("%s: %w", step.Path, err)
	}
	record := ended.Run
	result := line{Run: &run, DurationMS: record.DurationMS}
	fail := func(code, why string) { result.Failed, result.Code, result.Note = true, code, why }
	if step.Kind == LLM {
		result.Cost, result.Conversation = m.settle(record), len(record.Sessions) > 0
		result.CostUnknown = result.Cost == nil && (record.Outcome == ledger.Success || record.ModelCalls > 0)
		if m.unpriced {
			w.warnOnce("unpriced-model", "the price card cannot price "+m.model+", so the flow's cost is unknown")
		}
	}
	switch {
	case stopped != "":
		fail("step-stopped", stopped)
	case runner.CutShort(record), step.Kind == LLM && runner.NoModel(record):
		result.Void = true
	case step.Kind == Command:
		if result.Output = tail(ended.Output, maxCommandOutput); record.Outcome != ledger.Success {
			fail("step-command", runner.Why(record))
		}
	case record.Outcome != ledger.Success:
		fail("step-stopped", runner.Why(record))
	case w.MaxOutputTokens > 0 && m.tokens.Total() == 0 && record.Tokens == nil:
		fail("step-stopped", "budget-unobservable: the agent reported no token counts")
	default:
		var said answer
		if err := json.Unmarshal(ended.Structured, &said); err != nil {
			fail("step-stopped", noAnswer(ended))
		} else {
			result.Failed, result.Note, result.Gives = said.Outcome != "passed", said.Note, said.Gives
		}
	}
	return record, result, nil
}

func noAnswer(ended api.RunResult) string {
	why := "the agent gave no structured answer"
	switch {
	case ended.Blocked():
		return why + " after it was refused " + strings.Join(ended.Run.Denied, ", ")
	case ended.Pruned:
		return "the run's files, with its answer, have been pruned"
	case ended.SchemaError != "":
		return why + ": " + ended.SchemaError
	}
	return why
}
