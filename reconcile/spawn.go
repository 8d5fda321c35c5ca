package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/ledger"
)

// spawn gives the waiting launcher the program of the run's current stage.
func (f *Fleet) spawn(s *slot) {
	m, r, launcher := s.member, s.member.Run, s.launcher
	if r.Stage != stagePostRun {
		r.Def = m.def
	}
	if r.Stage == stageMain {
		r.Input.Allowance = f.allowance(m, f.Clock.Now())
		if !m.fired() {
			r.Input.Resume = f.sessionToResume(m)
		}
	}
	d := f.draftOf(m)
	d.service = f.serviceOf(m, s)
	var err error
	f.unlocked(func() {
		// The record, the window and the lease behind this run reach the disk before it can do anything.
		_ = errors.Join(f.Ledger.Sync(), f.save()) // only a budgeted run is refused for that, below
		if err = f.limitFleet(); err == nil {
			err = f.prepare(d, s.id)
		}
	})
	f.keepDirs(m, d)
	if untrusted := len(d.input.Rendered.Fenced) > 0; untrusted || problem.Is(err, "invalid_template") {
		f.Outside.Rendered(m.owner(), untrusted)
	}
	if r.Stop.immediate() || r.Stage != d.stage || s.launcher != launcher {
		return
	}
	if err = cmp.Or(err, f.ledgerRefusal(m)); err != nil {
		m.failToStart(err, !passing(err))
		return
	}
	r.Proc = &process{Invocation: launcher.Invocation, PID: launcher.PID, Cgroup: launcher.cgroup, Since: f.Clock.Now()}
	r.granted, r.adopted, r.hungUp = false, false, false
	r.Session, r.Streamed, r.EnvStamp = d.invocation.Session, d.invocation.Streamed, d.envStamp
	f.persist(m)
	if r.Stage == stageMain {
		m.note(fmt.Sprintf("run %d started (%s): pid %d", r.Record.ID, r.Record.Trigger, launcher.PID))
		f.follow(m, d)
	}
	for _, warning := range d.warnings {
		m.note(warning)
	}
	f.unlocked(func() { err = d.grant(m.session, launcher) })
	s.dismiss()
	if err != nil {
		f.unspawn(m)
		if !problem.Is(err, launch.CodeLauncherGone) { // then its exit record will say who ended it
			m.failToStart(err, !passing(err))
		}
		return
	}
	if r.granted = true; r.Stage == stageMain {
		m.LastStarted = r.Proc.Since
		f.noticeStarted(m)
	}
}

// passing reports whether the same start may work in a moment.
func passing(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && (errno.Temporary() || errno == syscall.ENOMEM || errno == syscall.ENOSPC || errno == syscall.ETXTBSY) ||
		problem.Is(err, api.CodeLedgerUnavailable)
}

func (d *draft) grant(session *broker.Session, launcher *caller) error {
	stdio, err := session.Begin(d.terminal)
	if err != nil {
		return err
	}
	defer func() {
		for _, file := range stdio {
			file.Close()
		}
	}()
	d.program.Stdio = stdio
	return launcher.Grant(d.program)
}

// unspawn takes back a process that never became the program.
func (f *Fleet) unspawn(m *member) {
	tracker := m.tracker
	m.tracker = nil
	f.unlocked(func() {
		m.session.End()
		if tracker != nil {
			tracker.Finish("")
		}
	})
	m.Run.Proc = nil
}

// follow starts watching the screen and the agent of the member's program.
func (f *Fleet) follow(m *member, d *draft) {
	r := m.Run
	def, name, id := r.Def, r.Record.Harness, r.Record.ID
	target := agent.Target{
		Harness: def, RunID: id, PID: r.Proc.PID, Started: r.Proc.Since, Workdir: r.Workdir, Session: r.Session,
		Resumes: r.Input.Resume != "" && r.Input.Resume == r.Session,
		Env:     d.program.Env, Secrets: d.terminal.Secrets, Prices: f.config.Budget.Prices, Prior: r.Prior,
		Activity: f.Layout.Run(name, id, paths.RunActivity), Checkpoint: f.checkpoint(m),
		KeepAll:  m.fired(), // these come to an end, so only the others must rotate
		OnChange: func() { f.nudge(m) },
		OnEvent:  func(event agent.Event) { f.Outside.AgentEvent(def, id, event) },
	}
	if r.Streamed {
		target.Stream = f.Layout.Run(name, id, paths.RunStream)
	}
	tracker := f.Observer.Follow(target)
	m.tracker, m.prices = tracker, f.config.Budget.Prices
	m.session.Watch(broker.Watch{
		WaitingAfter: def.WaitingAfter,
		OnStatus:     tracker.Report,
		OnChange:     target.OnChange,
	})
}

// privateDir holds files that the run reads: a sandbox hides the state directory.
func (f *Fleet) privateDir(m *member) string {
	return filepath.Join(f.Layout.UnitDir(m.Main.id), "run")
}

// makeUnitDirs creates what a unit's sandbox must find at its start.
func (f *Fleet) makeUnitDirs(id string, def *config.Harness) error {
	if def.Sandbox != nil && def.WorkdirTemplated {
		if err := os.MkdirAll(def.WorkdirRoot(), 0o700); err != nil {
			return err
		}
	}
	return os.MkdirAll(f.Layout.UnitDir(id), 0o700)
}

// sessionToResume is the conversation that a resident returns to, if any.
func (f *Fleet) sessionToResume(m *member) string {
	if m.saved.Fresh || !m.def.Resume && m.saved.Session != "" {
		m.saved.Session, m.saved.Fresh = "", false
		f.markUnsaved()
	}
	return m.saved.Session
}

// rememberSession keeps the conversation to resume. One in which the model never answered has nothing to resume.
func (f *Fleet) rememberSession(m *member) {
	if !m.def.Resume || m.seen.Session == "" || m.seen.LastCall.IsZero() || m.Run.Record.Kind != ledger.Resident {
		return
	}
	if m.saved.Session != m.seen.Session {
		m.saved.Session = m.seen.Session
		f.markUnsaved()
	}
}
