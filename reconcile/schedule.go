package reconcile

import (
	"context"
	"fmt"
	"time"

	"harness/ledger"
	"harness/systemd"
)

const (
	// timerGrace is how long a timer has to announce its window before the daemon's own alarm does.
	timerGrace     = 2 * time.Second
	reasonDisarmed = "disarmed"
)

// mark is the last window of a schedule that has been decided, or when the schedule was first seen.
type mark struct {
	Schedule string    `json:"schedule"`
	At       time.Time `json:"at"`
}

// reviewSchedule decides every window that has come since the mark. The mark only moves forward,
// so a clock that steps back repeats nothing.
func (f *Fleet) reviewSchedule(m *member, now time.Time) {
	cron := m.def.Schedule
	if cron == nil {
		return
	}
	if m.saved.Mark.Schedule != cron.String() {
		m.saved.Mark, m.nextRun = mark{cron.String(), now.Truncate(time.Second)}, time.Time{}
		f.markUnsaved()
	}
	// Hosts that feed one queue must agree on the windows of an @every, whenever each first saw it.
	if shared := m.saved.Mark.At.Truncate(cron.Every()); m.def.Enqueue != "" && !shared.Equal(m.saved.Mark.At) {
		m.saved.Mark.At, m.nextRun = shared, time.Time{}
		f.markUnsaved()
	}
	if m.nextRun.IsZero() || !now.Before(m.nextRun) {
		if late, current := dueWindows(cron, m.saved.Mark.At, now); late.Count > 0 || !current.IsZero() {
			f.decideWindows(m, late, current, now)
			m.saved.Mark.At = latest(late.Last, current)
			f.markUnsaved()
		}
		m.nextRun = cron.Next(m.saved.Mark.At)
		m.timer = f.Units.Timer(m.def, m.nextRun)
		m.timerText = m.timer.Fingerprint()
	}
	m.wakeAt(m.nextRun.Add(timerGrace))
}

func (f *Fleet) decideWindows(m *member, late span, current, now time.Time) {
	newest := firing{Trigger: ledger.TriggerSchedule, Windows: span{Last: latest(late.Last, current)}}
	if late.Count > 0 {
		newest.Windows.First, newest.Windows.Count = late.First, late.Count
		if !current.IsZero() {
			newest.Windows.Count++
		}
	}
	if m.saved.Disarmed {
		f.skip(m, newest, reasonDisarmed, now)
		return
	}
	switch {
	case late.Count > 0 && !m.def.CatchUp:
		f.Log.Warn("missed schedule windows", "harness", m.name, "windows", late.Count, "last", late.Last)
		missed := ledger.Run{Trigger: ledger.TriggerSchedule, FirstWindow: late.First, Window: late.Last, Windows: late.Count}
		missed.Detail = fmt.Sprintf("%d window(s) passed unseen, the last at %s", late.Count, late.Last.Local().Format(time.DateTime))
		f.recordWhole(m, missed, ledger.Missed, now)
		if current.IsZero() {
			return
		}
		newest.Windows = span{Last: current}
	case current.IsZero(): // or else the window that is on time serves as the catch-up
		newest.Trigger = ledger.TriggerCatchUp
	}
	if m.def.Enqueue != "" {
		newest.At = now
		newest.Seq = f.spool(m, newest)
		go f.feedQueue(m, m.def.Enqueue, newest)
		return
	}
	f.fire(m, newest, now)
}

// timerWanted is the fingerprint of the timer that the member should have, or "" for none.
func (m *member) timerWanted() string {
	if m.def.Schedule == nil || m.saved.Disarmed {
		return ""
	}
	return m.timerText
}

func (f *Fleet) setTimer(m *member) error {
	wanted, timer := m.timerWanted(), m.timer
	m.timerSet = "unknown" // after a failure it may be either
	err := f.ask(0, func(ctx context.Context) error { return f.applyTimer(ctx, m.name, wanted != "", timer) })
	if err == nil {
		m.timerSet = wanted
	}
	return err
}

// checkTimer takes an operator's stop of the timer as an order to disarm the schedule.
func (f *Fleet) checkTimer(m *member) error {
	m.timerCued = false
	if m.timerSet == "" || m.timerSet != m.timerWanted() {
		return nil
	}
	var stopped bool
	err := f.ask(0, func(ctx context.Context) error {
		listed, err := f.Manager.List(ctx, f.Units.TimerName(m.name))
		stopped = err == nil && (len(listed) == 0 || listed[0].Active == systemd.Inactive) && !f.Manager.ShuttingDown(ctx)
		return err
	})
	if stopped && m.def.Schedule != nil && !f.closing {
		f.setIntent(m, false, author{source: "systemctl:stop"})
		m.saved.Disarmed = true
		m.note("its timer was stopped, so the schedule is disarmed; to arm it again: harness start " + m.name)
	}
	return err
}

func (f *Fleet) applyTimer(ctx context.Context, name string, armed bool, timer systemd.Timer) error {
	if armed {
		return f.Manager.SetTimer(ctx, timer)
	}
	return f.Manager.Remove(ctx, f.Units.TimerName(name))
}
