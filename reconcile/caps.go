package reconcile

import (
	"fmt"
	"slices"
	"time"

	"harness/internal/agent"
	"harness/internal/config"
	"harness/ledger"
)

// Keys of the holds on cost, which are also the reasons of the runs that they end.
const (
	capDailyCost = "daily_cost_usd"
	capUnpriced  = "unpriced"
)

// watchCaps stops a run that has spent what it may. One that has given its result is let finish.
func (f *Fleet) watchCaps(m *member) {
	def, seen := m.def, m.seen
	if seen.Result != nil {
		return
	}
	over := order{Outcome: ledger.BudgetExceeded}
	held := slices.IndexFunc(m.holds, func(h hold) bool { return h.Key == capDailyCost || h.Key == capUnpriced })
	switch {
	case def.MaxTokens > 0 && seen.Usage.Billable() > def.MaxTokens:
		over.Reason, over.Detail = "max_tokens", fmt.Sprintf("it has used %d tokens, with max_tokens = %d", seen.Usage.Billable(), def.MaxTokens)
	case def.MaxCostUSD > 0 && costOf(m.Run.Record) > def.MaxCostUSD:
		over.Reason, over.Detail = agent.ReasonMaxCost, fmt.Sprintf("it has spent $%.2f, with max_cost_usd = %g", costOf(m.Run.Record), def.MaxCostUSD)
	case def.MaxTurns > 0 && def.Kind != config.KindClaudeCode && seen.Usage.Calls > def.MaxTurns: // claude-code stops itself
		over = order{Outcome: ledger.Failed, Reason: agent.ReasonMaxTurns, Detail: fmt.Sprintf("it went past max_turns = %d", def.MaxTurns)}
	case len(seen.Excluded) > 0 && len(seen.Usage.Sessions) == 0 && !m.Run.Streamed && f.metered(def):
		over = order{Outcome: ledger.Failed, Reason: agent.CodeUnenforceable,
			Detail: "its caps cannot be enforced: another " + string(def.Agent()) + " in its directory makes its session ambiguous; give it its own workdir"}
		m.Run.Permanent = true
	case held >= 0 && (m.fired() || def.IsOneShot()) && def.Agent() != "":
		over.Reason, over.Detail = m.holds[held].Key, m.holds[held].Why
		f.noticeOverBudget(m, m.holds[held])
	default:
		return
	}
	m.end(over)
}

// costCapped reports whether some cap depends on what the harness's calls cost.
func (f *Fleet) costCapped(def *config.Harness) bool {
	return def.MaxCostUSD > 0 || def.DailyCostUSD > 0 || f.config.Budget.DailyCostUSD > 0
}

// metered reports whether some promise depends on reading the harness's session.
func (f *Fleet) metered(def *config.Harness) bool {
	return f.costCapped(def) || def.MaxTokens > 0 || def.MaxTurns > 0 || def.ModelPin != nil
}

// blinds reports whether calls to a model escape the harness's cost caps.
func (f *Fleet) blinds(def *config.Harness, model string) bool {
	return model != "" && f.costCapped(def) && !agent.Priced(def.Agent(), f.config.Budget.Prices, model)
}

// noteUnpriced holds a harness whose cost cap a model has slipped past, until that model has a price.
func (f *Fleet) noteUnpriced(m *member) {
	owner := f.ownerOf(m)
	for _, model := range m.seen.Unpriced {
		if f.blinds(m.def, model) && !f.blinds(m.def, owner.saved.Unpriced) {
			owner.saved.Unpriced = model
			f.markUnsaved()
			f.nudge(owner)
			held := unpricedHold(m.def.Agent(), model)
			notice := f.noticeOf(m, config.NotifyOverBudget, held.Why)
			notice.Hint = held.Fix
			f.Outside.Notify(notice)
		}
	}
}

// allowance is what is left of the day's caps, for an agent that can be told. Zero is no cap.
func (f *Fleet) allowance(m *member, now time.Time) (dollars float64) {
	if m.Run.Record.Override {
		return 0
	}
	const least = 0.0001 // another run may have spent the rest since this one was admitted
	s := f.standing(m, now)
	if s.MaxCost > 0 {
		dollars = max(least, s.MaxCost-s.Cost)
	}
	if left := max(least, s.FleetMaxCost-s.FleetCost); s.FleetMaxCost > 0 && (dollars == 0 || left < dollars) {
		dollars = left
	}
	return dollars
}
