package reconcile

import (
	"fmt"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/ledger"
)

const (
	// reapGrace is how long an agent may linger after its result.
	reapGrace = 5 * time.Second
	// loopRepeats identical tool calls in a row are a loop.
	loopRepeats = 8
	// maxStallRestarts with no call between are enough: after that a stall is only reported.
	maxStallRestarts = 5
	// A crush session is rotated when nothing but context-size failures has come for contextWindow,
	// and they have had contextGrace to clear.
	contextWindow = 15 * time.Minute
	contextGrace  = 2 * time.Minute
)

// watch applies every rule that may end a program which runs.
func (f *Fleet) watch(m *member, now time.Time) {
	r, seen := m.Run, m.seen
	if m.Crashes.flapping() && m.reached(r.Proc.Since.Add(flapWindow), now) {
		m.Crashes = m.Crashes.calmed()
	}
	if seen.Result != nil && r.Streamed {
		if r.ResultAt.IsZero() {
			r.ResultAt = now
		}
		if m.reached(r.ResultAt.Add(reapGrace), now) {
			m.note("the agent gave its result and did not exit; stopping it")
			m.end(order{})
		}
		return
	}
	r.ResultAt = time.Time{} // it has taken up another turn
	if m.fired() && m.def.Timeout > 0 && m.reached(r.Proc.Since.Add(m.def.Timeout), now) {
		m.end(order{Outcome: ledger.TimedOut, Detail: "it ran past its timeout of " + m.def.Timeout.String()})
	}
	f.watchCaps(m)
	switch {
	case seen.Mismatch != nil:
		m.end(order{Outcome: ledger.ModelMismatch, Detail: mismatchVerdict(seen.Mismatch).Detail})
	case seen.ResumeFailed && r.granted:
		m.end(order{Outcome: ledger.Failed, Reason: ledger.ReasonResume, Detail: resumeFailed})
	case seen.LoginExpired && !m.def.IsOneShot(): // a one-shot is about to exit
		f.parkForLogin(m, now)
		m.end(order{Outcome: ledger.Failed, Reason: ledger.ReasonLoginExpired, Detail: loginExpired, Hold: true})
	case m.stuckAtLimit(now):
		f.parkForQuota(m, *seen.Limit, now)
		m.end(order{Outcome: ledger.QuotaParked, Detail: parkedVerdict(seen.Limit).Detail, Hold: true})
	case seen.Repeats >= loopRepeats:
		f.stopLoop(m)
	case !m.Paused:
		f.watchContext(m, now)
		f.watchStall(m, now)
	}
}

func (f *Fleet) stopLoop(m *member) {
	loop := fmt.Sprintf("it made the same %s call %d times in a row", m.seen.RepeatedTool, m.seen.Repeats)
	m.end(order{Outcome: ledger.Cancelled, Reason: ledger.ReasonLoop, Detail: loop})
	f.stop(m, lifecycle{}, author{source: api.IntentLoopGuard})
	m.LastFailure, m.Alerted = loop, true
	notice := f.noticeOf(m, config.NotifyLoopStopped, "stopped: "+loop)
	notice.Tool, notice.Count, notice.Hint = m.seen.RepeatedTool, m.seen.Repeats, "when it is sorted out: harness start "+m.owner()
	f.Outside.Notify(notice)
}

// watchContext gives a crush whose session has outgrown the model a fresh one.
func (f *Fleet) watchContext(m *member, now time.Time) {
	if !m.sessionStalled() || !m.reached(latest(m.seen.ContextSince.Add(contextGrace), m.seen.LastCall.Add(contextWindow)), now) {
		return
	}
	m.Rotations++
	m.end(order{Outcome: ledger.Replaced, Reason: "session_rotated", Detail: "every turn fails on context size", Respawn: true, Rotate: true})
	f.notice(m, config.NotifySessionRotated, "its session outgrew the model; archived it and started again")
}

func (m *member) sessionStalled() bool {
	return m.running() && !m.def.IsOneShot() && m.def.Agent() == config.KindCrush && m.seen.ContextFailures > 0
}

// watchStall acts once on each stretch without a successful call. Output is not progress.
func (f *Fleet) watchStall(m *member, now time.Time) {
	r := m.Run
	progress := latest(latest(r.Proc.Since, r.ThawedAt), m.seen.LastCall)
	if m.def.StallTimeout == 0 || r.StalledAt.After(progress) || !m.reached(progress.Add(m.def.StallTimeout), now) {
		return
	}
	r.StalledAt = now
	m.Stalls++
	stalled := "stalled: no successful call for " + m.def.StallTimeout.String()
	m.note(stalled)
	if m.def.StallAction == config.ActionNone {
		return
	}
	for _, line := range processTree(r.Proc.PID, now) {
		m.note(line)
	}
	f.notice(m, config.NotifyStalled, stalled)
	if m.def.StallAction == config.ActionRestart && m.Stalls <= maxStallRestarts {
		m.end(order{Outcome: ledger.Stalled, Detail: stalled, Respawn: true})
	}
}
