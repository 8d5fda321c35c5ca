package reconcile

import (
	"maps"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/ledger"
)

// review applies every rule that depends on the clock or on what the agent has done.
func (f *Fleet) review(m *member, now time.Time) {
	if m.tracker != nil {
		if prices := f.config.Budget.Prices; !maps.Equal(m.prices, prices) {
			m.prices = prices
			m.tracker.Reprice(prices)
		}
		f.observe(m, m.tracker.State(), now)
	}
	f.reviewMemory(m)
	f.reviewHolds(m, now)
	if m.Run != nil {
		f.reviewRun(m, now)
	}
	switch {
	case m.removing || f.closing:
		m.Next = nil
	case m.fired():
		m.Next = nil
		f.reviewQueue(m, now)
		f.reviewSchedule(m, now)
	case m.Run == nil:
		f.reviewIntent(m, now)
	}
	f.reviewHealth(m, now)
	for _, s := range []*slot{&m.Main, m.Hook} {
		if s != nil {
			s.reviewPatience(now)
		}
	}
}

func (f *Fleet) reviewHolds(m *member, now time.Time) {
	if !m.saved.LeaseUntil.IsZero() && m.def.Hours.Contains(now) {
		m.saved.LeaseUntil = time.Time{} // opening hours dissolve a lease
		f.markUnsaved()
	}
	for _, end := range []time.Time{m.saved.LeaseUntil, m.saved.OverrideUntil} {
		m.reached(end, now)
	}
	if m.def.Hours != nil {
		m.wakeAt(m.def.Hours.NextChange(now))
	}
	s := f.standing(m, now)
	if r := m.Run; r != nil {
		s.Override = s.Override || r.Record.Override && m.fired()
		if f.day.holds(r.Record.StartedAt) {
			s.Runs-- // it is not asking for another
		}
	}
	m.holds = admit(s, now)
	for _, h := range m.holds {
		m.wakeAt(h.Until)
	}
}

func (f *Fleet) reviewRun(m *member, now time.Time) {
	r := m.Run
	switch {
	case r.Stage == stageDone:
		return
	case m.removing:
		reason := ledger.ReasonOperator
		if m.Scope == scopeGlobal {
			reason = ledger.ReasonReload
		}
		m.end(order{Outcome: ledger.Cancelled, Reason: reason, Detail: "the harness was removed"})
	case !m.fired():
		m.reviewHeldRun(now)
	}
	if m.running() {
		f.watch(m, now)
	}
	m.reviewHook(now)
	m.reviewClose(now)
	if r.Proc == nil && r.Stop.immediate() {
		// Nothing has been executed in this stage, so there is nothing to wait for.
		if r.Stage != stagePostRun {
			r.Stop.verdict().apply(&r.Record)
			r.Asked = r.Stop
		}
		r.Stage, r.Stop = stageDone, nil
	}
}

// reviewHeldRun closes a resident that a hold has overtaken, and calls the close off if the hold ends first.
func (m *member) reviewHeldRun(now time.Time) {
	r := m.Run
	if !holding(m.holds, api.HoldHours) && m.def.Hours != nil {
		r.OpenUntil = m.saved.LeaseUntil
		if r.OpenUntil.IsZero() {
			r.OpenUntil = m.def.Hours.NextChange(now)
		}
	}
	// An expired login holds back starts. An agent that still works keeps its conversation until it fails itself.
	index := slices.IndexFunc(m.holds, func(h hold) bool { return h.Reason != api.HoldDrain && h.Key != ruleLoginExpired })
	parked := slices.IndexFunc(m.holds, func(h hold) bool { return h.Reason == api.HoldQuota && h.Key != ruleLoginExpired })
	switch {
	case parked >= 0:
		m.end(order{Outcome: ledger.QuotaParked, Detail: m.holds[parked].Why, Hold: true})
		return
	case index < 0 && r.Stop.graceful() && r.Stop.Hold:
		r.Stop = nil
		m.note("the close is called off: the hold has ended")
		return
	case index < 0 || r.Stop != nil:
		return
	}
	held := m.holds[index]
	o := order{Outcome: ledger.Cancelled, Reason: ledger.ReasonHours, Detail: held.Why, Hold: true}
	switch {
	case held.Reason == api.HoldBudget && m.def.IsOneShot() && m.program() != nil:
		return // its whole run is one turn, which watchCaps does not wait for
	case held.Reason == api.HoldBudget:
		o.Outcome, o.Reason, o.Deadline = ledger.BudgetExceeded, held.Key, now.Add(m.def.HoursShutdownTimeout)
	case held.Reason == api.HoldModel:
		o.Outcome, o.Reason = ledger.ModelMismatch, ""
	case m.def.HoursShutdown == config.ShutdownGraceful:
		o.Deadline = earliest(r.OpenUntil, now).Add(m.def.HoursShutdownTimeout)
	}
	m.end(o)
}

// reviewIntent starts a resident that should be up, once its delay is over and nothing holds it.
func (f *Fleet) reviewIntent(m *member, now time.Time) {
	switch {
	case !m.saved.Enabled || m.Failed:
		m.Next, m.Held = nil, false
		return
	case len(m.holds) > 0:
		if !m.Held {
			m.note("held: " + m.holds[0].Why)
		}
		f.noticeOverBudget(m, m.holds[0])
		m.Next, m.Held, m.Crashes = nil, true, crashes{}
		return
	case m.Next == nil && m.Held:
		m.Next = &ticket{Trigger: ledger.TriggerRelease}
	case m.Next == nil:
		m.Next = &ticket{Trigger: ledger.TriggerAutostart}
	}
	// A clock that steps back must not stretch the delay.
	m.Next.NotBefore = earliest(m.Next.NotBefore, now.Add(m.Next.Delay))
	if m.Next.Delay > 0 && !m.reached(m.Next.NotBefore, now) {
		return
	}
	f.persist(m) // the intent behind this run, for a daemon that finds only its record
	if m.Next.Trigger == ledger.TriggerRestart {
		m.Restarts++
	}
	record := ledger.Run{Trigger: m.Next.Trigger, Override: now.Before(m.saved.OverrideUntil)}
	m.Next, m.Held = nil, false
	f.open(m, record, now)
	m.reviewHeldRun(now)
}

// reviewPatience looks at a unit whose launcher is overdue.
func (s *slot) reviewPatience(now time.Time) {
	switch {
	case !s.Up || s.launcher != nil || s.process() != nil:
		s.lookAt = time.Time{}
	case s.lookAt.IsZero() || s.lookAt.Sub(now) > launchPatience:
		s.lookAt = now.Add(launchPatience)
		s.member.wakeAt(s.lookAt)
	case s.member.reached(s.lookAt, now):
		s.cued, s.lookAt = true, time.Time{}
	}
}
