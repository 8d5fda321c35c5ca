package reconcile

import (
	"context"
	"slices"
	"time"

	"harness/internal/agent"
	"harness/internal/launch"
	"harness/ledger"
	"harness/systemd"
)

// sighting is a unit's state and, read after it, the exits that it has left on disk.
type sighting struct {
	status       systemd.Status
	exits        []launch.Exit
	shuttingDown bool
}

// collect looks at a unit and deals with every exit that it finds.
func (f *Fleet) collect(s *slot) error {
	m := s.member
	s.cued, s.looking = false, true
	defer func() { s.looking = false }()
	var seen sighting
	ours, pinned := s.Stopping, s.pinned()
	if err := f.ask(0, func(ctx context.Context) (err error) {
		if seen.status, err = f.Manager.Status(ctx, s.unit); err != nil {
			return err
		}
		leaving := seen.status.Job == systemd.JobStop || pinned && !seen.status.Loaded
		seen.shuttingDown = !ours && leaving && f.Manager.ShuttingDown(ctx)
		if seen.exits, err = launch.Exits(f.Layout, s.id); err != nil {
			f.Log.Warn("cannot read an exit record", "unit", s.unit, "error", err)
		}
		return nil
	}); err != nil {
		s.cued = true
		return err
	}
	status := seen.status
	for i, exit := range seen.exits {
		if exit.Invocation == status.InvocationID && status.MainPID != 0 {
			continue // it is still alive: the record is newer than the status, or the program wrote it
		}
		if exit.Invocation != s.reaped {
			f.noteExit(s, seen.explain(s, exit, i == len(seen.exits)-1))
		}
		f.persist(m)
		launch.Forget(f.Layout, s.id, exit.Invocation)
	}
	if status.InvocationID != s.reaped || status.Active.Down() {
		s.reaped = ""
	}
	if proc := s.process(); proc != nil && (status.Active.Down() || status.InvocationID != proc.Invocation) {
		f.ended(s, nil)
	}
	if s.process() != nil && m.Run.hungUp && status.Active == systemd.Active {
		m.end(order{Outcome: ledger.Interrupted, Reason: ledger.ReasonDaemonCrash, Detail: "its terminal was lost with the last daemon"})
	}
	if status.Active.Down() && status.Job == "" {
		s.Up = false
		s.dismiss()
	}
	if s.Up && s.launcher == nil && s.process() == nil && len(seen.exits) == 0 {
		if s.silent != "" && s.silent != status.InvocationID {
			f.countTry(s, s.silence()) // its launchers come and go without a word
		}
		s.silent = status.InvocationID
	}
	s.leaving = s.process() != nil && status.Active == systemd.Deactivating && (status.Job == systemd.JobStop || status.Job == systemd.JobRestart)
	s.stray = status.Active == systemd.Active && s.process() == nil && status.Fingerprint != ""
	switch {
	case !s.pinned() || status.Loaded:
	case seen.shuttingDown:
		f.noticeShutdown()
	default:
		m.defined = ""
	}
	return nil
}

// explain fills in who asked for an exit, where ExecStopPost has not.
func (seen sighting) explain(s *slot, exit launch.Exit, newest bool) launch.Exit {
	status := seen.status
	switch proc := s.process(); {
	case s.Stopping:
		exit.Job, exit.ShuttingDown = "", false
	case exit.JobKnown:
	case status.InvocationID == exit.Invocation && status.Active == systemd.Deactivating:
		exit.Job, exit.ShuttingDown = status.Job, seen.shuttingDown
	case newest && proc != nil && proc.Invocation == exit.Invocation && status.Stopped:
		exit.Job = systemd.JobStop // from a sandbox, ExecStopPost could not ask
	}
	return exit
}

// restartsAfter reports whether the manager starts the unit again by itself.
func (s *slot) restartsAfter(exit launch.Exit) bool {
	def := s.member.def
	if s.process() != nil {
		def = s.member.Run.Def
	}
	return s.pinned() && !def.IsJob() && respawns(def.Restart, exit.Code != 0) &&
		!slices.Contains(launch.FinalExitCodes(), int32(exit.Code))
}

// noteExit deals with the end of one invocation, whether or not its launcher was ever given a program.
func (f *Fleet) noteExit(s *slot, exit launch.Exit) {
	m := s.member
	proc := s.process()
	program := proc != nil && proc.Invocation == exit.Invocation
	if proc != nil && !program {
		return // a launcher that came and went while no daemon ran
	}
	if s.launcher != nil && s.launcher.Invocation == exit.Invocation {
		s.dismiss()
	}
	if program && exit.Job == systemd.JobStart && (exit.Signal == "SIGTERM" || exit.Signal == "SIGKILL") {
		exit.Job = systemd.JobRestart // a start has taken the place of the stop that killed it
	}
	asked := exit.Job == systemd.JobStop || exit.Job == systemd.JobRestart
	s.Up = s.launcher != nil || exit.Job == systemd.JobRestart || !asked && s.restartsAfter(exit)
	switch {
	case exit.ShuttingDown:
		m.end(order{Outcome: ledger.Interrupted, Reason: ledger.ReasonShutdown})
		f.noticeShutdown()
	case asked && s == &m.Main:
		f.obey(m, exit.Job)
	case !program && !s.Stopping && !exit.GaveUp:
		f.countTry(s, launcherDied(s, exit))
	}
	if program {
		f.ended(s, &exit)
	}
}

// ended moves a run on after its stage's process has gone. A nil exit is one that nobody saw.
func (f *Fleet) ended(s *slot, exit *launch.Exit) {
	m, r := s.member, s.member.Run
	tracker := m.tracker
	m.tracker = nil
	var lastLine string
	var seen agent.State
	f.unlocked(func() {
		m.session.End()
		lastLine = m.session.Info().LastLine
		if tracker != nil {
			seen = tracker.Finish(m.session.Tail())
		}
	})
	now := f.Clock.Now()
	if tracker != nil {
		f.observe(m, seen, now)
	}
	// A one-shot that finished before our stop reached it keeps its own result. After pre_run the order still stands.
	asked := r.Stop
	if exit != nil && r.Stage != stagePreRun && r.Def.IsOneShot() && !s.Stopping && exit.Job != systemd.JobStop && exit.Job != systemd.JobRestart {
		asked = nil
	}
	if r.Stop.graceful() {
		r.Record.DrainEnd = closedByExit
	}
	stage := r.Stage
	r.Proc, r.Stop, r.Stage, m.Paused = nil, nil, stageDone, false
	if stage != stagePostRun {
		r.Asked = asked
	}
	switch {
	case exit == nil && asked == nil && stage != stagePostRun:
		r.Asked = lostOrder()
		fallthrough
	case exit == nil && stage != stagePostRun, stage == stagePreRun && asked != nil:
		r.Asked.verdict().apply(&r.Record)
	case stage == stageMain:
		f.programEnded(m, *exit, lastLine, now)
	default:
		f.hookEnded(m, stage, exit, asked)
	}
}

func (f *Fleet) programEnded(m *member, exit launch.Exit, lastLine string, now time.Time) {
	r := m.Run
	record := &r.Record
	judge(m.def, r.Asked, exit, m.seen, lastLine).apply(record)
	record.ExitCode, record.Signal = &exit.Code, exit.Signal
	record.CPUMS, record.MemoryPeakBytes = exit.CPU.Milliseconds(), exit.MemoryPeak
	record.EndedAt = now
	if r.adopted && exit.At.After(record.StartedAt) {
		record.EndedAt = earliest(exit.At, now) // it may have ended while no daemon ran
	}
	if m.seen.Result != nil {
		record.Denied = m.seen.Result.Denied
	}
	m.LastExitAt, m.LastExitCode = record.EndedAt, exit.Code
	f.publish(m, now, exitedEvent(exit.Code))
	f.holdAfter(m, now)
	if len(r.Def.PostRun) > 0 && !f.closing && !m.removing {
		f.enter(m, stagePostRun)
	}
}
