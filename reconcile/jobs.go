package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/trigger"
	"harness/ledger"
)

// Jobs lists the harnesses that a schedule or a source fires.
func (f *Fleet) Jobs(context.Context, api.None) ([]api.Job, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, jobs := f.Clock.Now(), []api.Job{}
	for _, m := range f.listed() {
		if !m.def.IsJob() {
			continue
		}
		h, summary := f.view(m, now, true), f.Ledger.Summary(m.name)
		job := api.Job{
			Name: h.Name, Schedule: h.Schedule, Cadence: h.Cadence, Description: h.Description, State: h.State, Label: h.Label(),
			NextRun: h.NextRun, Triggers: h.Triggers, Queued: h.Queued,
			CatchUp: m.def.CatchUp, TimeoutMS: m.def.Timeout.Milliseconds(), OnOverlap: string(m.def.OnOverlap), KeepRuns: m.def.KeepRuns,
			LastRun: summary.Last, ConsecutiveFailures: summary.ConsecutiveFailures,
		}
		if m.Run != nil {
			job.Running = new(m.Run.Record)
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// Trigger runs a job once, whatever its hours, and leaves a disarmed schedule disarmed.
func (f *Fleet) Trigger(_ context.Context, in api.TriggerRequest) (api.Triggered, error) {
	f.mu.Lock()
	result, err := f.trigger(in)
	f.mu.Unlock()
	if err == nil && result.Decision != api.Started {
		_ = f.sync() // a full disk is reported elsewhere, and the decision stands
	}
	return result, err
}

func (f *Fleet) trigger(in api.TriggerRequest) (api.Triggered, error) {
	m, err := f.find(in.Name)
	if err != nil {
		return api.Triggered{}, err
	}
	if !m.def.IsJob() {
		return api.Triggered{}, problem.New(api.CodeNotScheduled, m.name+" has no schedule and no triggers").
			Fix("start it instead: harness start " + m.name)
	}
	fired := firing{Override: in.OverBudget}
	var event *trigger.Event
	if in.Event != nil {
		if event, err = trigger.Replay(in.Event, m.def, f.config); err != nil {
			return api.Triggered{}, err
		}
	}
	defer f.touch(m)
	return f.fireByHand(m, fired, event)
}

// fireByHand refuses, with the reason, what a source's firing would be skipped for.
func (f *Fleet) fireByHand(m *member, fired firing, event *trigger.Event) (_ api.Triggered, err error) {
	now := f.Clock.Now()
	fired.Trigger, fired.event = ledger.TriggerManual, event
	held, isHeld := f.blocking(m, fired, now)
	switch {
	case f.closing:
		return api.Triggered{}, errClosing
	case m.def.Enqueue != "":
		return api.Triggered{}, problem.New(api.CodeBadRequest, m.name+" runs nothing: it feeds "+m.def.Enqueue).
			Fix("publish by hand: harness enqueue " + m.def.Enqueue + " TEXT")
	case isHeld && held.Reason != api.HoldDrain:
		f.noticeOverBudget(m, held)
		f.skip(m, fired, held.skipReason(), now)
		return api.Triggered{}, held.refusal(m.name)
	}
	if err := f.ledgerRefusal(m); err != nil {
		return api.Triggered{}, err
	}
	if event != nil {
		if fired.Seq, err = f.Spool.Put(event, []string{m.name}); err != nil {
			return api.Triggered{}, err
		}
	}
	return f.fire(m, fired, now), nil
}

// startJob is start and restart on a job that has been re-armed and admitted.
func (f *Fleet) startJob(m *member, how lifecycle, ending bool) error {
	fired := firing{Trigger: ledger.TriggerManual, At: f.Clock.Now(), Override: how.OverBudget}
	switch {
	case m.def.Enqueue != "":
	case m.Run == nil:
		_, err := f.fireByHand(m, fired, nil)
		return err
	case (how.replace || ending) && len(m.queue) == 0:
		f.enqueue(m, fired)
	}
	return nil
}

// AwaitRun returns the record of one run or firing once it has ended or, if asked, once it exists.
func (f *Fleet) AwaitRun(ctx context.Context, in api.AwaitRequest) (ledger.Run, error) {
	f.mu.Lock()
	var record *ledger.Run
	var err error
	if m := cmp.Or(f.onDemand(in.Name, in.RunID), f.members[in.Name]); m != nil {
		err = f.await(ctx, &m.changed, func() bool {
			if r := m.Run; r != nil && (r.Record.ID == in.RunID || in.RunID == 0 && r.Record.Firing == in.Firing) {
				if in.Started {
					record = new(r.Record)
				}
				return in.Started
			}
			return m.gone || in.RunID != 0 || !slices.ContainsFunc(m.queue, func(q firing) bool { return q.Seq == in.Firing })
		})
	}
	f.mu.Unlock()
	switch {
	case err != nil:
		return ledger.Run{}, err
	case record != nil:
		return *record, nil
	}
	return f.finished(in)
}

func (f *Fleet) finished(in api.AwaitRequest) (found ledger.Run, err error) {
	if in.RunID != 0 {
		found, err = f.Ledger.Get(in.Name, in.RunID)
	} else {
		err = f.Ledger.Scan(ledger.Query{Harnesses: []string{in.Name}}, func(record ledger.Run) bool {
			if record.Firing == in.Firing {
				found = record
			}
			return found.ID == 0
		})
	}
	if errors.Is(err, ledger.ErrNotFound) || err == nil && found.ID == 0 {
		err = problem.New(api.CodeUnknownRun, in.Name+" has no record of that run").Fix("see its runs: harness runs " + in.Name)
	}
	return found, err
}

// inFlight counts the fired runs that are open, and those of them in one quota_group.
func (f *Fleet) inFlight(group string) (all, inGroup int) {
	for _, m := range f.order {
		if m.Run != nil && m.fired() {
			all++
			if m.def.QuotaGroup == group {
				inGroup++
			}
		}
	}
	return all, inGroup
}

// hasRoom applies max_concurrent, of the fleet and of the harness's group.
func (f *Fleet) hasRoom(def *config.Harness) bool {
	all, group := f.config.Budget.MaxConcurrent, f.config.Budget.Groups[def.QuotaGroup].MaxConcurrent
	if all == 0 && group == 0 {
		return true
	}
	inFlight, inGroup := f.inFlight(def.QuotaGroup)
	return (all == 0 || inFlight < all) && (group == 0 || inGroup < group)
}

// passRoomOn offers a place that has come free to the firings that wait, oldest first.
func (f *Fleet) passRoomOn() {
	if f.config.Budget.MaxConcurrent == 0 && len(f.config.Budget.Groups) == 0 {
		return
	}
	waiting := slices.DeleteFunc(slices.Clone(f.order), func(m *member) bool { return m.Run != nil || len(m.queue) == 0 })
	slices.SortStableFunc(waiting, func(a, b *member) int { return a.queue[0].At.Compare(b.queue[0].At) })
	for _, m := range waiting {
		f.touch(m)
	}
}

// Load is how many fired runs are in flight and, if some cap has it counted, what the fleet has spent today.
func (f *Fleet) Load() (inFlight int, costToday *float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	inFlight, _ = f.inFlight("")
	if f.spentBy("", f.Clock.Now()); f.day.by != nil {
		costToday = new(f.day.cost)
	}
	return inFlight, costToday
}
