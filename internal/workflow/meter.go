package workflow

import (
	"cmp"
	"math"

	"time"

	"harness/internal/api"
	"harness/ledger"
)

// meter adds up one step's turns as they are reported.
type meter struct {
	card     *Card // nil leaves the price to the daemon
	tokens   ledger.Tokens
	micros   int64
	model    string
	unpriced bool // the card could not price model
}

func (m *meter) turn(model string, usage api.TurnUsage) {
	m.add(model, ledger.Tokens{
		Input:  max(usage.PromptTokens-usage.CacheReadTokens-usage.CacheWriteTokens, 0),
		Output: usage.CompletionTokens, CacheRead: usage.CacheReadTokens, CacheWrite: usage.CacheWriteTokens,
	})
}

func (m *meter) add(model string, tokens ledger.Tokens) {
	if m.tokens = m.tokens.Plus(tokens); m.card == nil || m.unpriced || tokens.Total() == 0 {
		return
	}
	m.model = cmp.Or(model, m.model)
	micros, known := m.card.cost(m.model, tokens)
	m.micros, m.unpriced = m.micros+micros, !known
}

// settle gives the cost of the ended run, or nil if nobody can tell.
func (m *meter) settle(run api.Run) *int64 {
	if m.card == nil {
		if usd, known := run.KnownCost(); known {
			return new(int64(math.Round(usd * million)))
		}
		return nil
	}
	if total := run.Tokens; total != nil { // an agent may report some tokens only at its end
		m.add(run.MainModel(), ledger.Tokens{
			Input: max(total.Input-m.tokens.Input, 0), Output: max(total.Output-m.tokens.Output, 0),
			CacheRead: max(total.CacheRead-m.tokens.CacheRead, 0), CacheWrite: max(total.CacheWrite-m.tokens.CacheWrite, 0),
		})
	}
	if m.unpriced || m.tokens.Total() == 0 {
		return nil
	}
	return &m.micros
}

// limit gives a run what is left of the flow's time and money.
func (w *Walk) limit(request *api.RunRequest, step *Node) error {
	if w.MaxDurationMS > 0 {
		left := time.Duration(w.MaxDurationMS-w.spentMS) * time.Millisecond
		if left <= 0 {
			return refusal{"flow-budget", "the flow has no time left"}
		}
		request.Timeout = min(cmp.Or(request.Timeout, left), left)
	}
	switch left := w.MaxCostMicros - w.spentMicros; {
	case w.MaxCostMicros == 0:
	case left <= 0:
		return refusal{"flow-budget", "the flow has no money left"}
	case step.Kind != LLM:
	case w.costUnknown:
		return refusal{"flow-budget", "budget-unobservable: the cost of an earlier step is unknown"}
	case w.Card == nil:
		request.MaxCostUSD = float64(left) / million
	}
	return nil
}

// overspent names the limit that a live step has reached, of those that the daemon does not know.
func (w *Walk) overspent(m *meter) string {
	switch {
	case w.MaxOutputTokens > 0 && m.tokens.Output >= w.MaxOutputTokens:
		return "it has used its output tokens"
	case w.MaxCostMicros == 0 || w.Card == nil:
	case m.unpriced:
		return "budget-unobservable: the price card cannot price " + m.model
	case w.spentMicros+m.micros >= w.MaxCostMicros:
		return "the flow has no money left"
	}
	return ""
}
