package workflow

import (
	"cmp"
	"math"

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
