package reconcile

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/ledger"
)

// open begins a run that admission has let through. The member's worker then gives it a process.
func (f *Fleet) open(m *member, record ledger.Run, now time.Time) {
	m.Failed, m.spawnError, m.skips, m.seen = false, nil, nil, agent.State{}
	f.carry(m, f.admitRecord(m, record, now))
}

// admitRecord writes a run's first line, and counts it against the day's budget.
func (f *Fleet) admitRecord(m *member, record ledger.Run, now time.Time) ledger.Run {
	record, err := f.Ledger.Begin(m.describeRun(record, ledger.Running, now))
	if err != nil {
		f.Log.Error("cannot write the ledger", "harness", m.name, "error", err)
	}
	go func() { _ = f.Ledger.Sync() }() // so that the disk works while the unit starts; spawn waits for it
	f.countRun(m, now)
	f.publish(m, now, runEvent(api.EventRunStarted, record))
	return record
}

// describeRun fills in what every record of the member says.
func (m *member) describeRun(record ledger.Run, outcome ledger.Outcome, now time.Time) ledger.Run {
	record.Harness, record.Kind, record.Outcome, record.StartedAt = m.owner(), ledger.Resident, outcome, now
	record.Agent, record.Sandboxed = string(m.def.Agent()), m.def.Sandbox != nil
	if m.def.IsOneShot() || m.fired() {
		record.Kind = ledger.OneShot
	}
	return record
}

// carry makes an open record the member's run, from its first stage.
func (f *Fleet) carry(m *member, record ledger.Run) {
	record.Log = f.Layout.Log(record.Harness)
	if m.fired() {
		record.Log = f.Layout.Run(record.Harness, record.ID, paths.RunLog)
	}
	m.Run = &run{Record: record, Def: m.def, Stage: stageMain}
	m.Main.tries = 0
	if len(m.def.PreRun) > 0 {
		f.enter(m, stagePreRun)
	}
}

// failToStart ends a run whose current stage could not be given a process.
func (m *member) failToStart(cause error, permanent bool) {
	r := m.Run
	if r == nil || r.Stage == stageDone || r.Proc != nil {
		return
	}
	explained := problem.From(cause)
	if r.Stage != stageMain {
		m.hookFailed(r.Stage, explained.Message)
		return
	}
	if explained.Code == problem.Internal {
		explained.Code = api.CodeStartFailed
	}
	verdict{ledger.Failed, ledger.ReasonSpawn, explained.Message}.apply(&r.Record)
	explained.Message = m.name + " cannot start: " + explained.Message
	r.Stage, r.Permanent, m.spawnError = stageDone, permanent, explained
}

func launcherDied(s *slot, exit launch.Exit) error {
	return problem.Newf(api.CodeStartFailed, "the launcher of %s ended: %s", s.unit, describeExit(exit)).
		Fix("see why: journalctl --user -u " + s.unit)
}

// closeRun writes a run's last line, and only then lets the world know how it ended.
func (f *Fleet) closeRun(m *member) {
	r := m.Run
	record := &r.Record
	if record.EndedAt.IsZero() && record.Reason != ledger.ReasonDaemonCrash {
		record.EndedAt = f.Clock.Now()
	}
	if !record.EndedAt.IsZero() {
		record.DurationMS = max(0, record.EndedAt.Sub(record.StartedAt).Milliseconds())
	}
	m.note(describeEnd(*record))
	ended, rotate := *r, r.Asked != nil && r.Asked.Rotate
	f.unlocked(func() {
		if !ended.recorded {
			if err := cmp.Or(f.Ledger.End(ended.Record), f.Ledger.Sync()); err != nil {
				f.Log.Error("cannot write the ledger", "harness", m.name, "error", err)
			}
		}
		if rotate {
			if err := agent.ArchiveSessions(ended.Def, ended.Workdir); err != nil {
				m.session.Note("cannot archive the agent's sessions: " + err.Error())
			}
		}
		f.tidy(m, &ended)
	})
	now := f.Clock.Now()
	if record.Outcome.Failure() {
		m.LastFailure = cmp.Or(record.Detail, string(record.Outcome))
	}
	f.rememberSession(m)
	m.saved.Fresh = m.saved.Fresh || rotate
	f.countEnd(m, now)
	f.announceEnd(m, *record, now)
	m.Run = nil
	if owner := f.members[m.owner()]; owner != nil && m.Scope == scopeOnDemand {
		f.keepDataDir(owner, r)
	}
	if m.fired() {
		f.afterFiredRun(m, *record)
	} else {
		f.afterResidentRun(m, r, now)
	}
	f.noticeEnd(m, *record)
	f.persist(m) // before the next run is on record, or a crash there would leave it with no member
	if m.fired() {
		f.passRoomOn()
	}
}

// tidy removes what only a live run needs, and seals and prunes its files.
func (f *Fleet) tidy(m *member, r *run) {
	name, id := r.Record.Harness, r.Record.ID
	for _, path := range []string{f.privateDir(m), f.checkpoint(m)} {
		if err := os.RemoveAll(path); err != nil {
			f.Log.Warn("cannot remove a run's temporary files", "harness", m.name, "error", err)
		}
	}
	if r.Record.Kind == ledger.OneShot || r.Def.Agent() != "" {
		f.Broker.Seal(f.Layout.Run(name, id, paths.RunLog), f.Layout.Run(name, id, paths.RunStream))
		if m.Scope != scopeOnDemand {
			go f.Outside.PruneRunFiles(name, r.Def.KeepRuns)
		}
	}
}

func describeEnd(record ledger.Run) string {
	parts := []string{fmt.Sprintf("run %d ended: %s", record.ID, record.Outcome)}
	if record.Reason != "" {
		parts[0] += " (" + record.Reason + ")"
	}
	if record.ExitCode != nil {
		if exit := describeExit(launch.Exit{Code: *record.ExitCode, Signal: record.Signal}); !strings.HasPrefix(record.Detail, exit) {
			parts = append(parts, exit)
		}
	}
	if record.Detail != "" {
		parts = append(parts, record.Detail)
	}
	if len(record.Denied) > 0 && record.Reason != ledger.ReasonDenied {
		parts = append(parts, "denied: "+strings.Join(record.Denied, ", "))
	}
	return strings.Join(parts, ", ")
}

// afterResidentRun applies the restart policy.
func (f *Fleet) afterResidentRun(m *member, r *run, now time.Time) {
	record := r.Record
	failed, cannot := record.Outcome.Failure(), "cannot start"
	if record.Reason != ledger.ReasonSpawn {
		cannot = record.Detail
	}
	switch {
	case r.Asked != nil && r.Asked.Respawn && m.Next == nil:
		m.Next = &ticket{Trigger: ledger.TriggerRestart}
	case r.Asked != nil && r.Asked.Hold:
		m.Crashes, m.Held = crashes{}, true
	case r.Asked != nil && r.Asked.Outcome != "" && !failed, m.Next != nil, !m.saved.Enabled:
		m.Crashes = crashes{}
	case record.Outcome == ledger.QuotaParked, record.Reason == ledger.ReasonLoginExpired, record.Reason == capUnpriced, m.saved.ModelHold:
		m.Crashes = crashes{} // a hold has it now, and that is no crash
	case r.hungUp && record.Signal == "SIGHUP":
		m.Crashes = crashes{} // the last daemon's death is not the program's failure
	case !respawns(m.def.Restart, failed):
		f.setIntent(m, false, author{source: "policy"})
		if m.Failed = record.Reason == ledger.ReasonSpawn || r.Permanent; m.Failed {
			f.noticeFailed(m, cannot)
		}
	case r.Permanent:
		m.Failed, m.Crashes = true, crashes{}
		f.noticeFailed(m, cannot)
	default:
		f.scheduleRespawn(m, m.Crashes.after(record.StartedAt, record.EndedAt, failed), now)
	}
	if m.Scope == scopeScratch && m.Next == nil && m.saved.Enabled {
		f.setIntent(m, false, author{source: "policy"}) // however it ended, only a person runs it again
	}
}

func (f *Fleet) scheduleRespawn(m *member, history crashes, now time.Time) {
	if history.exhausted(m.def.MaxRetries) {
		m.Failed, m.Crashes = true, crashes{}
		gaveUp := fmt.Sprintf("gave up after %d failures in a row", history.Streak)
		m.note(gaveUp)
		f.noticeFailed(m, gaveUp)
		return
	}
	delay := history.delay(m.def.RestartDelay)
	m.Crashes, m.Next = history, &ticket{Trigger: ledger.TriggerRestart, NotBefore: now.Add(delay), Delay: delay}
	if history.flapping() {
		flapping := fmt.Sprintf("flapping: next try in %s", delay)
		m.note(flapping)
		f.publish(m, now, api.Event{Kind: api.EventFlapping, Restarts: m.Restarts, NextRetryInMS: delay.Milliseconds()})
		f.notice(m, config.NotifyFlapping, flapping)
	}
}
