package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/schedule"
	"harness/ledger"
)

// hold is one reason not to start.
type hold struct {
	Reason api.Hold
	Until  time.Time // zero: until someone acts
	Why    string
	Key    string // the cap that is spent, or the park's rule
	Fix    string // where the reason's usual one does not apply
	Shared bool   // the whole fleet's cap
}

// standing is all that admission looks at.
type standing struct {
	Draining   bool
	Hours      *schedule.Hours // nil is always open
	LeaseUntil time.Time
	Park       park
	Release    time.Time // of this harness from the park
	ModelHold  bool
	Agent      config.Kind
	Unpriced   string // a model whose calls a cost cap would miss

	Override                bool
	Runs, MaxRuns           int
	Cost, MaxCost           float64
	FleetCost, FleetMaxCost float64
	DayEnd                  time.Time
}

// admit lists what stands in the way of a start, in the order that refusals name it.
// Every start passes through here, whoever asks.
func admit(s standing, now time.Time) (holds []hold) {
	if s.Draining {
		holds = append(holds, hold{Reason: api.HoldDrain, Why: "it is drained"})
	}
	if !s.Hours.Contains(now) && !now.Before(s.LeaseUntil) {
		holds = append(holds, hold{Reason: api.HoldHours, Until: s.Hours.NextChange(now), Why: "it is outside its operating hours"})
	}
	if now.Before(s.Release) {
		holds = append(holds, hold{Reason: api.HoldQuota, Until: s.Release, Why: s.Park.why(), Key: s.Park.Rule})
	}
	if s.ModelHold {
		holds = append(holds, hold{Reason: api.HoldModel, Why: "another model than its model_pin answered"})
	}
	spent := hold{Reason: api.HoldBudget, Until: s.DayEnd}
	switch {
	case s.Override:
		return holds
	case s.Unpriced != "":
		spent = unpricedHold(s.Agent, s.Unpriced)
	case s.MaxCost > 0 && s.Cost >= s.MaxCost:
		spent.Key, spent.Why = capDailyCost, fmt.Sprintf("it has spent $%.2f of daily_cost_usd = %g", s.Cost, s.MaxCost)
	case s.FleetMaxCost > 0 && s.FleetCost >= s.FleetMaxCost:
		spent.Shared = true
		spent.Key, spent.Why = capDailyCost, fmt.Sprintf("the fleet has spent $%.2f of [budget] daily_cost_usd = %g", s.FleetCost, s.FleetMaxCost)
	case s.MaxRuns > 0 && s.Runs >= s.MaxRuns:
		spent.Key, spent.Why = "max_runs_per_day", fmt.Sprintf("it has used its max_runs_per_day = %d", s.MaxRuns)
	default:
		return holds
	}
	return append(holds, spent)
}

func unpricedHold(kind config.Kind, model string) hold {
	return hold{
		Reason: api.HoldBudget, Key: capUnpriced, Fix: agent.PriceFix(kind, model),
		Why: "its cost cap cannot be enforced: " + model + " served it, and has no price",
	}
}

// standing gathers what admission needs to know of a member that asks for one more run.
func (f *Fleet) standing(m *member, now time.Time) standing {
	spent := f.spentBy(m.owner(), now)
	owner := f.ownerOf(m)
	s := standing{
		Draining: owner.draining, LeaseUntil: m.saved.LeaseUntil, ModelHold: owner.saved.ModelHold, Agent: m.def.Agent(),
		Override: now.Before(m.saved.OverrideUntil), DayEnd: f.day.end,
		Runs: spent.runs, MaxRuns: m.def.MaxRunsPerDay,
		Cost: spent.cost, MaxCost: m.def.DailyCostUSD,
		FleetCost: f.day.cost, FleetMaxCost: f.config.Budget.DailyCostUSD,
	}
	if f.blinds(m.def, owner.saved.Unpriced) {
		s.Unpriced = owner.saved.Unpriced
	}
	if !m.fired() {
		s.Hours = m.def.Hours // a job's hours gate only its events, by when they came
	}
	s.Park, s.Release = f.parkOf(m, now)
	return s
}

func holding(holds []hold, reason api.Hold) bool {
	return slices.ContainsFunc(holds, func(h hold) bool { return h.Reason == reason })
}

// skipReason is what a firing that the hold turns away is recorded with.
func (h hold) skipReason() string {
	return map[api.Hold]string{
		api.HoldDrain:  ledger.ReasonDraining,
		api.HoldHours:  ledger.ReasonOutsideHours,
		api.HoldQuota:  ledger.ReasonQuotaParked,
		api.HoldModel:  ledger.ReasonModelHold,
		api.HoldBudget: ledger.ReasonBudget,
	}[h.Reason]
}

// refusal is what an operator whom the hold turns away is told.
func (h hold) refusal(name string) error {
	message := name + " cannot start: " + h.Why
	if !h.Until.IsZero() {
		message += ", until " + h.Until.Local().Format("Mon 15:04")
	}
	switch h.Reason {
	case api.HoldDrain:
		return problem.New(api.CodeDraining, message).Fix("lift the drain: harness undrain " + name)
	case api.HoldBudget:
		return problem.New(api.CodeOverBudget, message).Fix(cmp.Or(h.Fix, "raise the cap, or pass --over-budget"))
	case api.HoldHours:
		return problem.New(api.CodeBadRequest, message).Fix("take a lease: harness start " + name + " --for 1h")
	case api.HoldModel:
		return problem.New(api.CodeParked, message).Fix("mend the route, then: harness start " + name)
	}
	if h.Key == ruleLoginExpired {
		return problem.New(api.CodeParked, message).Fix("log in again, then: harness start " + name)
	}
	return problem.New(api.CodeParked, message).Fix("wait, or end the park now: harness start " + name + " --over-budget")
}

// ledgerRefusal keeps a cap honest: a run that cannot be counted does not start.
func (f *Fleet) ledgerRefusal(m *member) error {
	if !m.def.HasBudget() && f.config.Budget.DailyCostUSD == 0 {
		return nil
	}
	if err := f.Ledger.Writable(); err != nil {
		f.Ledger.Refuse()
		return problem.Newf(api.CodeLedgerUnavailable, "%s has a budget, and the ledger cannot be written: %v", m.name, err).
			Fix("make room in " + f.Layout.Ledger())
	}
	return nil
}
