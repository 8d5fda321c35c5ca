package ondemand

import (
	"cmp"
	"strings"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/ledger"
)

// translator turns one run's activity into its events. An event has the Seq of the activity it
// comes from, which is what makes a position mean the same to every reader and every daemon.
type translator struct {
	run      string
	seq      int64
	at       time.Time
	step     int
	tokens   ledger.Tokens
	cost     *float64
	lastTurn struct {
		tokens int64
		cost   float64
	}
	called   map[string]time.Time // open tool calls
	answer   string
	answered bool
}

func (t *translator) event(kind api.RunEventType, text string, payload api.RunPayload) api.RunEvent {
	payload.Step = t.step
	return api.RunEvent{Seq: t.seq, Run: t.run, Type: kind, Time: t.at.UTC(), Text: text, Payload: payload}
}

func (t *translator) start(run ledger.Run, prompt string) api.RunEvent {
	t.at = run.StartedAt
	return t.event(api.RunStarted, "", api.RunPayload{Prompt: prompt, PreviousRun: run.Parent})
}

func (t *translator) translate(activity []agent.Event) (events []api.RunEvent) {
	for _, e := range activity {
		if event, isNew := t.next(e); isNew {
			events = append(events, event)
		}
	}
	return events
}

// next passes over what it has seen before.
func (t *translator) next(e agent.Event) (_ api.RunEvent, isNew bool) {
	if e.Seq <= t.seq {
		return api.RunEvent{}, false
	}
	if t.seq, t.at = e.Seq, e.Time; e.Ambiguous { // it may be another agent's, so only its place is shown
		return t.event("agent.ambiguous", "", api.RunPayload{}), true
	}
	kind, payload := t.describe(e)
	text := ""
	if e.Listed() && e.Action != agent.ActionResult && e.Action != agent.ActionTurnEnd {
		text = agent.Format(e)
	}
	return t.event(kind, text, payload), true
}

func (t *translator) describe(e agent.Event) (api.RunEventType, api.RunPayload) {
	switch {
	case e.Kind == agent.KindTool:
		if t.called == nil {
			t.called = map[string]time.Time{}
		}
		t.called[e.CallID] = e.Time
		return api.ToolCallStarted, api.RunPayload{CallID: e.CallID, Tool: e.Tool, Arguments: e.Input}
	case e.Kind == agent.KindToolResult:
		took := max(0, e.Time.Sub(cmp.Or(t.called[e.CallID], e.Time)).Milliseconds())
		delete(t.called, e.CallID)
		return api.ToolCallCompleted, api.RunPayload{CallID: e.CallID, Tool: e.Tool, Output: e.Text, Error: e.Excerpt, DurationMS: &took}
	case e.Kind == agent.KindUsage:
		return api.UsageDelta, t.usage(e)
	case e.Action == agent.ActionAssistantMessage:
		return api.AssistantMessage, api.RunPayload{Content: e.Text}
	case e.Action == agent.ActionDenied:
		return api.ToolDenied, api.RunPayload{CallID: e.CallID, Tool: e.Tool}
	case e.Action == agent.ActionError:
		return api.AgentError, api.RunPayload{Error: e.Text, Reason: string(e.Class)}
	case e.Action == agent.ActionResult:
		if t.answer, t.answered = "", true; !e.Error {
			t.answer = cmp.Or(e.Text, e.Structured)
		}
	}
	return api.RunEventType("agent." + strings.ReplaceAll(string(e.Action), "-", "_")), api.RunPayload{Content: e.Summary, Model: e.Model}
}

func (t *translator) usage(e agent.Event) api.RunPayload {
	if e.Action == agent.ActionCall {
		t.step++
		t.lastTurn.tokens, t.lastTurn.cost = 0, 0
	}
	added := *cmp.Or(e.Tokens, &ledger.Tokens{})
	t.tokens = t.tokens.Plus(added)
	t.lastTurn.tokens += added.Total()
	if e.Cost != nil {
		t.cost = new(*cmp.Or(t.cost, new(float64)) + *e.Cost)
		t.lastTurn.cost += *e.Cost
	}
	payload := api.RunPayload{
		Model: e.Model, TurnUsage: turnUsage(added), CumulativeUsage: turnUsage(t.tokens),
		TurnCostUSD: e.Cost, CumulativeCostUSD: t.cost, CostStatus: costPending,
	}
	if t.cost != nil {
		payload.CostStatus = costAvailable
	}
	return payload
}

func turnUsage(tokens ledger.Tokens) *api.TurnUsage {
	return &api.TurnUsage{
		PromptTokens: tokens.Total() - tokens.Output, CompletionTokens: tokens.Output, TotalTokens: tokens.Total(),
		CacheReadTokens: tokens.CacheRead, CacheWriteTokens: tokens.CacheWrite,
	}
}

// end is the terminal event. printed stands in for an answer that the program did not give.
func (t *translator) end(run ledger.Run, printed string) api.RunEvent {
	t.seq, t.at = t.seq+1, cmp.Or(run.EndedAt, t.at)
	payload := api.RunPayload{Outcome: run.Outcome, Denied: run.Denied}
	payload.UsageTotals, payload.CostTotals = Totals(run)
	payload.UsageTotals.LastTurnTokens, payload.CostTotals.LastTurnUSD = t.lastTurn.tokens, t.lastTurn.cost
	switch run.Outcome {
	case ledger.Success:
		payload.Output = cmp.Or(t.answer, printed)
		return t.event(api.RunCompleted, "", payload)
	case ledger.Cancelled:
		payload.Reason = run.Reason
		return t.event(api.RunCancelled, "", payload)
	}
	payload.Error, payload.Reason = Failure(run), cmp.Or(run.Reason, string(run.Outcome))
	if run.Reason == agent.ReasonMaxTurns {
		payload.Reason = "max_steps_reached"
	}
	return t.event(api.RunFailed, "", payload)
}

// Failure is why a run did not succeed, in words.
func Failure(run ledger.Run) string {
	return cmp.Or(run.Detail, strings.TrimSuffix(string(run.Outcome)+": "+run.Reason, ": "))
}

const (
	costAvailable  = "available"
	costPending    = "pending"
	costUnpriced   = "unpriced_model"
	costUnreported = "provider_unreported"
)

// Totals are the figures of a run's record, which knows nothing of the last turn.
func Totals(run ledger.Run) (*api.UsageTotals, *api.CostTotals) {
	tokens := turnUsage(*cmp.Or(run.Tokens, &ledger.Tokens{}))
	dollars, known := run.KnownCost()
	cost := &api.CostTotals{TotalUSD: dollars, Status: costUnreported}
	switch {
	case known:
		cost.Status = costAvailable
	case run.Open():
		cost.Status = costPending
	case run.Tokens != nil:
		cost.Status = costUnpriced
	}
	return &api.UsageTotals{PromptTokens: tokens.PromptTokens, CompletionTokens: tokens.CompletionTokens, TotalTokens: tokens.TotalTokens}, cost
}
