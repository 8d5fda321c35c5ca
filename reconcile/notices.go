package reconcile

import (
	"cmp"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/notify"
	"harness/ledger"
)

func (f *Fleet) noticeOf(m *member, event config.NotifyEvent, message string) notify.Notice {
	notice := notify.Notice{
		Event: event, Harness: m.owner(), State: m.state(), Message: m.owner() + ": " + message, Restarts: m.Restarts,
	}
	if m.Run != nil {
		notice.RunID = m.Run.Record.ID
	}
	return notice
}

func (f *Fleet) notice(m *member, event config.NotifyEvent, message string) {
	f.Outside.Notify(f.noticeOf(m, event, message))
}

func (f *Fleet) noticeFailed(m *member, message string) {
	m.Alerted = true
	notice := f.noticeOf(m, config.NotifyFailed, message)
	notice.Cause, notice.Hint = m.LastFailure, "see why: harness logs "+m.owner()
	if m.spawnError == nil {
		notice.Cause, notice.ExitCode = cmp.Or(m.session.Info().LastLine, m.LastFailure), new(m.LastExitCode)
	}
	f.Outside.Notify(notice)
}

func (f *Fleet) noticeStarted(m *member) {
	f.notice(m, config.NotifyRunStarted, "started")
	if m.Alerted {
		m.Alerted = false
		f.notice(m, config.NotifyRecovered, "is running again")
	}
}

func (f *Fleet) noticeParked(m *member, event config.NotifyEvent, p park, hint string) {
	notice := f.noticeOf(m, event, p.why()+", until "+p.Until.Local().Format(time.DateTime))
	notice.State, notice.Until, notice.Count, notice.Hint = api.Stopped, p.Until, len(p.Members), hint
	f.Outside.Notify(notice)
}

// noticeOverBudget tells of a spent cap once a day, and of the fleet's once for all.
func (f *Fleet) noticeOverBudget(m *member, held hold) {
	owner := f.ownerOf(m)
	if held.Reason != api.HoldBudget || held.Key == capUnpriced || owner.ToldOverUntil.Equal(held.Until) {
		return
	}
	if held.Shared {
		if slices.ContainsFunc(f.order, func(other *member) bool { return other.ToldOfFleetUntil.Equal(held.Until) }) {
			return
		}
		owner.ToldOfFleetUntil = held.Until
	}
	owner.ToldOverUntil = held.Until
	notice := f.noticeOf(m, config.NotifyOverBudget, held.Why)
	notice.Until = held.Until
	f.Outside.Notify(notice)
}

// announceEnd tells the feed and the metrics of a finished record.
func (f *Fleet) announceEnd(m *member, record ledger.Run, now time.Time) {
	f.publish(m, now, runEvent(api.EventRunFinished, record))
	f.Outside.RunEnded(record)
}

// noticeEnd carries the member's state, so it comes after the restart policy.
func (f *Fleet) noticeEnd(m *member, record ledger.Run) {
	send := func(event config.NotifyEvent) {
		notice := f.noticeOf(m, event, describeEnd(record))
		notice.RunID, notice.ExitCode, notice.Cause = record.ID, record.ExitCode, record.Detail
		f.Outside.Notify(notice)
	}
	if record.ExitCode != nil {
		send(config.NotifyRunFinished)
	}
	if record.Kind == ledger.OneShot && record.Outcome.Failure() {
		send(config.NotifyRunFailed)
	}
}
