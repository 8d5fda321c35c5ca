package reconcile

import (
	"cmp"
	"slices"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/ledger"
)

// usageInterval is the least time between two ledger lines that only update a run's usage.
const usageInterval = 30 * time.Second

// budgetDay is what has been spent since the day began. It is rebuilt from the ledger, so a restart refunds nothing.
type budgetDay struct {
	start, end time.Time
	by         map[string]spend // nil until some cap or listing needs it
	cost       float64
}

type spend struct {
	runs   int
	cost   float64
	source ledger.CostSource // of the runs that have ended; empty while no cost is known
}

// from adds the source of one run's cost. A sum with any priced part is priced.
func (s spend) from(source ledger.CostSource) spend {
	if source != ledger.CostUnknown && s.source != ledger.CostPriced {
		s.source = cmp.Or(source, s.source)
	}
	return s
}

// carried is what a run from an earlier day has spent in this one. The ledger dates it by the run's start.
type carried struct {
	Day  time.Time `json:"day"`
	Cost float64   `json:"cost"`
}

func (d *budgetDay) holds(at time.Time) bool { return !at.Before(d.start) }

func (d *budgetDay) add(name string, runs int, cost float64, source ledger.CostSource) {
	if d.by == nil {
		return
	}
	s := d.by[name].from(source)
	s.runs, s.cost, d.cost = s.runs+runs, s.cost+cost, d.cost+cost
	d.by[name] = s
}

// spentBy is what a harness has spent today. A new day_starts applies from the next rollover.
func (f *Fleet) spentBy(name string, now time.Time) spend {
	if !now.Before(f.day.end) {
		counting := f.day.by != nil
		start, end := f.config.Budget.DayStarts.Bounds(now)
		f.day = budgetDay{start: latest(start, f.day.end), end: end}
		if counting {
			f.day.by = map[string]spend{}
		}
	}
	return f.day.by[name]
}

// countDay reads today's runs from the ledger, the first time that a cap needs them.
func (f *Fleet) countDay() {
	capped := f.config.Budget.DailyCostUSD > 0 || slices.ContainsFunc(f.order, func(m *member) bool { return m.def.HasBudget() })
	if capped {
		f.startCounting()
	}
}

func (f *Fleet) startCounting() {
	if f.day.by != nil {
		return
	}
	f.spentBy("", f.Clock.Now())
	f.day.by = map[string]spend{}
	count := func(record ledger.Run) bool {
		if admitted(record) && !record.Open() {
			f.day.add(record.Harness, 1, costOf(record), record.CostSource)
		}
		return true
	}
	if err := f.Ledger.Scan(ledger.Query{Since: f.day.start}, count); err != nil {
		f.Log.Error("cannot count today's runs", "error", err)
	}
	for _, m := range f.order {
		if r := m.Run; r != nil && !r.recorded && f.day.holds(r.Record.StartedAt) {
			f.day.add(m.owner(), 1, costOf(r.Record), "")
		}
		if m.saved.Carried.Day.Equal(f.day.start) {
			f.day.add(m.name, 0, m.saved.Carried.Cost, "")
		}
	}
}

// admitted tells a run that was started from a firing that never was.
func admitted(record ledger.Run) bool {
	return record.Outcome != ledger.Skipped && record.Outcome != ledger.Missed && (record.Outcome != ledger.Cancelled || !record.EndedAt.IsZero())
}

func costOf(record ledger.Run) float64 { return *cmp.Or(record.Cost, new(float64)) }

func (f *Fleet) countRun(m *member, now time.Time) {
	f.spentBy(m.owner(), now)
	f.day.add(m.owner(), 1, 0, "")
}

// countEnd notes where a run's cost came from. Until now the agent's own figure could replace a priced one.
func (f *Fleet) countEnd(m *member, now time.Time) {
	if f.spentBy(m.owner(), now); f.day.holds(m.Run.Record.StartedAt) || m.saved.Carried.Day.Equal(f.day.start) {
		f.day.add(m.owner(), 0, 0, m.Run.Record.CostSource)
	}
}

// shownSpend is spentBy, with the source of the live run's cost.
func (f *Fleet) shownSpend(m *member, now time.Time) spend {
	spent := f.spentBy(m.name, now)
	if m.Run != nil {
		return spent.from(m.Run.Record.CostSource)
	}
	return spent
}

// observe takes in what the agent has reported.
func (f *Fleet) observe(m *member, seen agent.State, now time.Time) {
	r := m.Run
	before, calls := costOf(r.Record), r.Record.ModelCalls
	if seen.LastCall.After(m.LastCall) {
		m.LastCall, m.Stalls = seen.LastCall, 0
		f.endParkStreak(m)
	}
	m.seen = m.withEarlierLimit(seen)
	f.noteUnpriced(m)
	seen.Usage.Apply(&r.Record)
	f.Outside.StampTraces(m.def, &r.Record)
	r.Record.Mismatch = seen.Mismatch
	f.rememberSession(m)
	if added := costOf(r.Record) - before; added != 0 {
		f.addCost(m, added, now)
	}
	r.usageUnsaved = r.usageUnsaved || costOf(r.Record) != before || r.Record.ModelCalls != calls
	if r.usageUnsaved && m.tracker != nil && m.reached(r.usageSaved.Add(usageInterval), now) {
		r.usageUnsaved, r.usageSaved = false, now
		if err := f.Ledger.Update(r.Record); err != nil {
			f.Log.Error("cannot write the ledger", "harness", m.name, "error", err)
		}
		go func() { _ = f.Ledger.Sync() }() // the ledger reports its own trouble
	}
}

func (f *Fleet) addCost(m *member, cost float64, now time.Time) {
	f.spentBy(m.owner(), now)
	before := f.day.cost
	f.day.add(m.owner(), 0, cost, "")
	if !f.day.holds(m.Run.Record.StartedAt) {
		if !m.saved.Carried.Day.Equal(f.day.start) {
			m.saved.Carried = carried{Day: f.day.start}
		}
		m.saved.Carried.Cost += cost
		f.markUnsaved()
	}
	if limit := f.config.Budget.DailyCostUSD; before < limit && f.day.cost >= limit {
		f.nudgeAll()
	} else if owner := f.members[m.owner()]; owner != nil && owner != m {
		f.nudge(owner)
	}
}

func (f *Fleet) nudgeAll() {
	for _, m := range f.order {
		f.nudge(m)
	}
}

func (f *Fleet) budgetOf(m *member, now time.Time) *api.Budget {
	if m.def.MaxRunsPerDay == 0 && m.def.DailyCostUSD == 0 {
		return nil
	}
	spent := f.shownSpend(m, now)
	budget := &api.Budget{RunsToday: spent.runs, MaxRunsPerDay: m.def.MaxRunsPerDay, DailyCostUSD: m.def.DailyCostUSD}
	if spent.source != "" || spent.cost > 0 || spent.runs == 0 {
		budget.CostTodayUSD, budget.CostSource = &spent.cost, string(spent.source)
	}
	return budget
}

// addSpend gives today's cost to the listed harnesses that have one, and no cap to show it beside.
func (f *Fleet) addSpend(members []*member, list []api.Harness) {
	f.startCounting()
	now := f.Clock.Now()
	for i, m := range members {
		if spent := f.shownSpend(m, now); list[i].Budget == nil && spent.cost > 0 {
			list[i].Budget = &api.Budget{RunsToday: spent.runs, CostTodayUSD: &spent.cost, CostSource: string(spent.source)}
		}
	}
}
