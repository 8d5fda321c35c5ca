package reconcile

import (
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/ledger"
)

// shown is what the feed last said of a member.
type shown struct {
	state    api.State
	holds    []api.Hold
	inHours  bool
	nextRun  time.Time
	activity activity
	rest     shownRest
}

type shownRest struct {
	def                    *config.Harness
	enabled, paused        bool
	drain, health          string
	closingUntil, leaseEnd time.Time
	pid, queued            int
}

// announce publishes how a member differs from when it was last announced.
func (f *Fleet) announce(m *member, now time.Time) {
	if m.Scope == scopeOnDemand {
		return
	}
	h, was := f.view(m, now, true), m.shown
	m.shown = shown{
		h.State, h.HoldReasons, h.InHours, h.NextRun, activity{h.Activity, h.Action, h.WaitingFor, h.Question},
		shownRest{m.def, h.Enabled, h.Paused, h.Drain, h.Health, h.ClosingUntil, h.LeaseUntil, h.PID, min(h.Queued, 1)},
	}
	if was.state != "" && was.state != h.State {
		f.publish(m, now, api.Event{Kind: api.EventStateChanged, From: was.state, To: h.State})
	} else if was.rest != m.shown.rest {
		f.publish(m, now, api.Event{Kind: api.EventUpdated})
	}
	if !slices.Equal(was.holds, h.HoldReasons) {
		f.publish(m, now, api.Event{Kind: api.EventHoldChanged, HoldReasons: h.HoldReasons, Next: h.HeldUntil})
	}
	if was.state != "" && was.inHours != h.InHours {
		f.publish(m, now, api.Event{Kind: api.EventHoursChanged, InHours: h.InHours, HoursNext: h.HoursNext})
	}
	if !was.nextRun.Equal(h.NextRun) {
		f.publish(m, now, api.Event{Kind: api.EventScheduleChanged, NextRunAt: h.NextRun})
	}
	if was.activity != m.shown.activity {
		f.publish(m, now, api.Event{Kind: api.EventActivityChanged, Activity: h.Activity, Text: h.Question + h.Action})
	}
	if h.Waiting && was.activity.waitingFor == "" {
		notice := f.noticeOf(m, config.NotifyWaiting, "is waiting for input")
		notice.Cause, notice.Hint = h.Question, "answer it: harness attach "+m.name
		f.Outside.Notify(notice)
	}
}

func (f *Fleet) publish(m *member, now time.Time, event api.Event) {
	event.Name, event.At = m.owner(), now
	f.Outside.Publish(event)
}

func runEvent(kind api.EventKind, record ledger.Run) api.Event {
	event := api.Event{Kind: kind, RunID: record.ID, Trigger: string(record.Trigger), Source: record.Source}
	if kind == api.EventRunFinished {
		event.Outcome, event.ExitCode, event.DurationMS = string(record.Outcome), record.ExitCode, record.DurationMS
	}
	return event
}

func exitedEvent(code int) api.Event { return api.Event{Kind: api.EventExited, Code: code} }
