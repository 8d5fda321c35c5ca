package reconcile

import (
	"fmt"
	"time"

	"harness/internal/launch"
	"harness/ledger"
)

// hookTimeout is how long pre_run and post_run may each take.
const hookTimeout = 10 * time.Minute

func (s stage) hookName() string {
	if s == stagePreRun {
		return "pre_run"
	}
	return "post_run"
}

// enter begins a hook's stage, in a unit of its own.
func (f *Fleet) enter(m *member, hook stage) {
	m.Run.Stage = hook
	m.Hook = &slot{Name: fmt.Sprintf("%s:%d.%s", m.name, m.Run.Record.ID, hook.hookName())}
	f.place(m, m.Hook, m.Hook.Name)
}

// hookEnded goes on from a hook that has run. A nil exit is one that nobody saw.
func (f *Fleet) hookEnded(m *member, hook stage, exit *launch.Exit, asked *order) {
	switch {
	case exit == nil:
		m.hookFailed(hook, "its exit is unknown")
	case exit.Code != 0 && asked != nil && asked.Detail != "":
		m.hookFailed(hook, asked.Detail)
	case exit.Code != 0:
		m.hookFailed(hook, describeExit(*exit))
	case hook == stagePreRun:
		m.Run.Stage = stageMain
	}
	if hook == stagePostRun {
		m.Run.Record.EndedAt = f.Clock.Now()
	}
}

// hookFailed fails the run, unless it had already ended some other way than well.
func (m *member) hookFailed(hook stage, cause string) {
	r := m.Run
	failure := verdict{ledger.Failed, ledger.ReasonPreRunFailed, hook.hookName() + " failed: " + cause}
	if hook == stagePostRun {
		failure.Reason = ledger.ReasonPostRunFailed
	}
	if hook == stagePreRun || r.Record.Outcome == ledger.Success {
		failure.apply(&r.Record)
	} else {
		m.note(failure.Detail)
	}
	r.Stage = stageDone
}

// reviewHook stops a hook that takes too long.
func (m *member) reviewHook(now time.Time) {
	r := m.Run
	if r.Proc != nil && r.Stage != stageMain && m.reached(r.Proc.Since.Add(hookTimeout), now) {
		m.end(order{Outcome: ledger.Failed, Reason: ledger.ReasonPreRunFailed, Detail: r.Stage.hookName() + " took over 10m"})
	}
}
