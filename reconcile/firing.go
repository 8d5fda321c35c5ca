package reconcile

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/trigger"
	"harness/ledger"
)

// firing is one request to run a job. Whatever made it, it goes through fire.
type firing struct {
	Trigger  ledger.Trigger
	Seq      int64 // in the spool; 0 for one that has not had to wait
	At       time.Time
	Windows  span
	Override bool
	event    *trigger.Event // nil once queued: the spool has it
}

// skipKey says which skips share one record.
type skipKey struct {
	trigger        ledger.Trigger
	source, reason string
}

func (fired firing) record() ledger.Run {
	record := ledger.Run{Trigger: fired.Trigger, Firing: fired.Seq, Override: fired.Override, Window: fired.Windows.Last}
	if fired.Windows.Count > 0 {
		record.FirstWindow, record.Windows = fired.Windows.First, fired.Windows.Count
	}
	if e := fired.event; e != nil && e.Source != "" {
		record.Source, record.EventID, record.TodoID, record.Attempt = e.Source, e.ID, e.TodoID(), e.Attempt()
	}
	return record
}

// fromSource reports whether an event source, and no operator or clock, made the firing.
func (fired firing) fromSource() bool {
	return fired.Trigger == ledger.TriggerWebhook || fired.Trigger == ledger.TriggerChannel
}

// fire decides a firing: it starts, waits its turn, or is recorded as skipped. The caller touches m.
func (f *Fleet) fire(m *member, fired firing, now time.Time) api.Triggered {
	fired.At = cmp.Or(fired.At, now)
	if fired.fromSource() && !m.def.Hours.Contains(fired.At) {
		return f.skip(m, fired, hold{Reason: api.HoldHours}.skipReason(), now)
	}
	if held, ok := f.blocking(m, fired, now); ok && held.Reason != api.HoldDrain {
		f.noticeOverBudget(m, held)
		return f.skip(m, fired, held.skipReason(), now)
	}
	room, reason := 1, ledger.ReasonOverlap
	if m.def.OnOverlap == config.OverlapQueue {
		room = max(1, m.def.QueueSize)
	}
	switch r := m.Run; {
	case fired.Trigger == ledger.TriggerQueue && (r != nil || !f.mayRun(m, fired, now)):
		room = 0 // the message goes back, for a host that is free
	case r != nil && m.state() == api.Stopping && room == 1:
		return f.skip(m, fired, ledger.ReasonStopping, now)
	case r != nil && m.def.OnOverlap == config.OverlapSkip:
		room = 0
	case m.draining:
		reason = ledger.ReasonDraining
	case r != nil && m.def.OnOverlap == config.OverlapReplace && r.Stage <= stageMain:
		m.end(order{Outcome: ledger.Replaced, Detail: "a newer firing replaced it"})
	case r == nil && len(m.queue) == 0 && f.mayRun(m, fired, now):
		return f.runFiring(m, fired, now)
	case r == nil:
		reason = ledger.ReasonConcurrency
	}
	if len(m.queue) >= room {
		return f.skip(m, fired, reason, now)
	}
	return f.enqueue(m, fired)
}

// blocking is the first hold that stands in a firing's way, a drain last: that one only makes it wait.
func (f *Fleet) blocking(m *member, fired firing, now time.Time) (hold, bool) {
	s := f.standing(m, now)
	s.Override = fired.Override
	holds := admit(s, now)
	if len(holds) == 0 {
		return hold{}, false
	}
	if holds[0].Reason == api.HoldDrain {
		return holds[min(1, len(holds)-1)], true
	}
	return holds[0], true
}

// mayRun reports whether an idle job can start now, or must wait for a free place or for the network.
func (f *Fleet) mayRun(m *member, fired firing, now time.Time) bool {
	return !f.closing && !m.draining && f.hasRoom(m.def) && !f.awaitsNetwork(m, fired, now)
}

// enqueue keeps a firing until the job is free. The spool keeps it across a restart.
func (f *Fleet) enqueue(m *member, fired firing) api.Triggered {
	if fired.Seq == 0 {
		fired.Seq = f.spool(m, fired)
	}
	if fired.Override {
		m.saved.OverBudget = append(slices.Clip(m.saved.OverBudget), fired.Seq)
		f.markUnsaved()
	}
	fired.event = nil
	m.queue = append(m.queue, fired)
	return api.Triggered{Name: m.name, Decision: api.Queued, Firing: fired.Seq}
}

// spool stores a firing that came with no event, and returns its place.
func (f *Fleet) spool(m *member, fired firing) int64 {
	placeholder := &trigger.Event{Kind: trigger.Kind(fired.Trigger), ReceivedAt: fired.At, Typed: fired.Windows.fields()}
	seq, err := f.Spool.Put(placeholder, []string{m.name})
	if err != nil {
		f.Log.Error("cannot store a firing; a restart would lose it", "harness", m.name, "error", err)
	}
	return seq
}

// dequeue takes the oldest waiting firing, with its event.
func (f *Fleet) dequeue(m *member) firing {
	fired := m.queue[0]
	if m.queue = m.queue[1:]; len(m.queue) == 0 {
		m.queue = nil
	}
	if fired.Seq != 0 {
		var err error
		if fired.event, err = f.Spool.Event(fired.Seq); err != nil {
			f.Log.Error("cannot read a stored event", "harness", m.name, "error", err)
		}
	}
	return fired
}

// reviewQueue starts the next waiting firing, and the one run that skipped firings have earned.
func (f *Fleet) reviewQueue(m *member, now time.Time) {
	for m.Run == nil && len(m.queue) > 0 && f.mayRun(m, m.queue[0], now) {
		fired := f.dequeue(m)
		if held, ok := f.blocking(m, fired, now); ok {
			m.skips = nil // whoever waits for this firing must find its own record
			f.skip(m, fired, held.skipReason(), now)
		} else {
			f.runFiring(m, fired, now)
		}
	}
	if m.saved.CatchUpOwed && len(m.holds) == 0 && m.def.Hours.Contains(now) && m.Run == nil {
		m.saved.CatchUpOwed = false
		f.markUnsaved()
		if m.def.CatchUp && !m.saved.Disarmed {
			f.fire(m, firing{Trigger: ledger.TriggerCatchUp}, now)
		}
	}
}

func (f *Fleet) runFiring(m *member, fired firing, now time.Time) api.Triggered {
	record := fired.record()
	if path := unresolved(m.def, m.describeRun(record, ledger.Running, now), fired.event); path != "" {
		record.Reason, record.MissingPath = ledger.ReasonTemplateUnresolved, path
		return f.skipped(m, f.recordWhole(m, record, ledger.Skipped, now))
	}
	f.open(m, record, now)
	started := m.Run.Record
	return api.Triggered{Name: m.name, Decision: api.Started, Run: &started, Firing: fired.Seq}
}

// unresolved names a required placeholder that a run would have no value for.
func unresolved(def *config.Harness, record ledger.Run, event *trigger.Event) string {
	if record.Source == "" {
		event = nil
	}
	values := templateValues(record, true, event, "/event")
	values.Paths["run.datadir"] = "/data"
	_, programErr := def.Render(values)
	_, hookErr := def.RenderHook(def.PreRun, values)
	if missing, ok := errors.AsType[*config.MissingValue](errors.Join(programErr, hookErr)); ok {
		return missing.Path
	}
	return ""
}

// skip records a firing that will not run. Equal skips in a row are counted in one record.
func (f *Fleet) skip(m *member, fired firing, reason string, now time.Time) api.Triggered {
	record := fired.record()
	reopens := []string{ledger.ReasonOutsideHours, ledger.ReasonBudget, ledger.ReasonQuotaParked}
	if m.def.CatchUp && !m.saved.CatchUpOwed && fired.Trigger != ledger.TriggerManual && slices.Contains(reopens, reason) {
		m.saved.CatchUpOwed = true
		f.markUnsaved()
	}
	key := skipKey{record.Trigger, record.Source, reason}
	if earlier, ok := m.skips[key]; ok && f.day.holds(earlier.StartedAt) {
		earlier.Coalesced++
		earlier.Firing, earlier.Window = cmp.Or(record.Firing, earlier.Firing), latest(earlier.Window, record.Window)
		if err := f.Ledger.Update(earlier); err != nil {
			f.Log.Error("cannot write the ledger", "harness", m.name, "error", err)
		}
		f.release(m, fired.Seq)
		m.skips[key] = earlier
		return f.skipped(m, earlier)
	}
	record.Reason, record.Coalesced = reason, 1
	if m.skips == nil {
		m.skips = map[skipKey]ledger.Run{}
	}
	m.skips[key] = f.recordWhole(m, record, ledger.Skipped, now)
	return f.skipped(m, m.skips[key])
}

func (f *Fleet) skipped(m *member, record ledger.Run) api.Triggered {
	return api.Triggered{Name: m.name, Decision: api.Skipped, Run: &record, Firing: record.Firing}
}

// recordWhole writes the one record of a firing that gets no process.
func (f *Fleet) recordWhole(m *member, record ledger.Run, outcome ledger.Outcome, now time.Time) ledger.Run {
	record, err := f.Ledger.Decide(m.describeRun(record, outcome, now))
	if err != nil {
		f.Log.Error("cannot write the ledger", "harness", m.name, "error", err)
	}
	f.release(m, record.Firing)
	m.session.Note(describeEnd(record))
	f.announceEnd(m, record, now)
	f.noticeEnd(m, record)
	return record
}

// release tells the spool that a firing has its final record.
func (f *Fleet) release(m *member, seq int64) {
	if at := slices.Index(m.saved.OverBudget, seq); at >= 0 {
		m.saved.OverBudget = slices.Concat(m.saved.OverBudget[:at], m.saved.OverBudget[at+1:])
		f.markUnsaved()
	}
	if seq == 0 {
		return
	}
	if err := f.Spool.Done(seq, m.name); err != nil {
		f.Log.Warn("cannot mark a firing as done", "harness", m.name, "error", err) // recovery finds its record
	}
}

// cancel ends the live run and all that wait behind it.
func (f *Fleet) cancel(m *member, o order) {
	m.end(o)
	f.discardQueue(m, o.Reason)
}

func (f *Fleet) discardQueue(m *member, reason string) {
	for len(m.queue) > 0 {
		record := f.dequeue(m).record()
		record.Reason = reason
		f.recordWhole(m, record, ledger.Cancelled, f.Clock.Now())
	}
}

// afterFiredRun is all the restart policy that a job has: the next firing is the retry.
func (f *Fleet) afterFiredRun(m *member, record ledger.Run) {
	held := record.Outcome == ledger.BudgetExceeded || record.Reason == ledger.ReasonLoginExpired || m.saved.ModelHold
	m.Failed = record.Outcome.Failure() && !held
	m.removing = m.removing || m.Scope == scopeOnDemand
	f.release(m, record.Firing)
}
