package reconcile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/systemd"
	"harness/units"
)

const (
	managerRetry   = time.Second
	managerTimeout = time.Minute
	// maxTries bounds the starts of a unit whose launcher never calls.
	maxTries = 3
)

// nextStep is the member's most pressing piece of I/O, and the unit that it is for.
func (f *Fleet) nextStep(m *member, now time.Time) (step, *slot) {
	if m.retryAt.Sub(now) <= managerRetry && !m.reached(m.retryAt, now) {
		return rest, nil
	}
	if hook := m.Hook; hook != nil {
		if next := decide(m.wants(hook), m.facts(hook)); next != rest {
			return next, hook
		}
		if m.active() != hook {
			return stepRemove, hook
		}
	}
	leaving := m.removing || f.closing
	facts := m.facts(&m.Main)
	facts.Stale = !leaving && m.defined != m.service && (m.active() == &m.Main || m.undefinable != m.service)
	switch next := decide(m.wants(&m.Main), facts); {
	case next == rest && m.Main.exit != nil:
		return stepReap, &m.Main
	case m.Run != nil && m.Run.Stage == stageDone && !facts.Cued:
		return stepClose, nil
	case next == stepSpawn && m.Main.pinned() && m.Limits != m.def.Limits:
		return stepLimits, nil // or the launcher would refuse for want of them
	case next != rest:
		return next, &m.Main
	case leaving && m.Run == nil && (m.Main.reaped == "" || f.closing): // ExecStopPost needs the unit's directory
		return stepRemove, &m.Main
	case leaving:
		return rest, nil
	case m.timerCued:
		return stepCheckTimer, nil
	case m.timerSet != m.timerWanted():
		return stepTimer, nil
	case m.defined == m.service && m.service != "" && m.Limits != m.def.Limits:
		return stepLimits, nil
	}
	return rest, nil
}

func (m *member) wants(s *slot) want {
	r := m.Run
	switch {
	case r != nil && r.Stop.immediate():
		return wantDown
	case m.active() == s:
		return wantProgram
	case s == &m.Main && (m.Next != nil || r != nil && r.Stage == stagePreRun):
		return wantWaiting
	}
	return wantDown
}

func (m *member) facts(s *slot) unitFacts {
	return unitFacts{
		Cued: s.cued, Callers: len(s.callers) > 0, Up: s.Up, Stray: s.stray || s.Stopping,
		Launcher: s.launcher != nil, Spawned: s.process() != nil, Tried: s.tries > 0,
	}
}

// work takes a member's steps until none is left. At most one runs per member.
func (f *Fleet) work(m *member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for !m.gone && !f.halted {
		next, s := f.nextStep(m, f.Clock.Now())
		if next == rest || !f.mayTake(m, next) {
			break
		}
		m.retryAt = time.Time{}
		if err := f.take(next, m, s); err != nil {
			f.Log.Warn("the service manager failed; trying again", "harness", m.name, "error", err)
			m.retryAt = f.Clock.Now().Add(managerRetry)
		}
		f.touch(m)
	}
	m.working = false
	if !m.expectsLauncher() {
		f.endTurn(m)
	}
	m.changed.broadcast()
	f.changed.broadcast()
}

func (f *Fleet) take(next step, m *member, s *slot) error {
	switch next {
	case stepCollect:
		return f.collect(s)
	case stepReap:
		f.reap(s)
	case stepVet:
		return f.vet(s)
	case stepStop:
		return f.stopUnit(s)
	case stepDefine:
		return f.define(m)
	case stepStart:
		return f.startUnit(s)
	case stepSpawn:
		f.spawn(s)
	case stepClose:
		f.closeRun(m)
	case stepTimer:
		return f.setTimer(m)
	case stepCheckTimer:
		return f.checkTimer(m)
	case stepLimits:
		f.setLimits(m)
	case stepRemove:
		return f.removeUnit(s)
	}
	return nil
}

// ask makes calls to the manager, without the lock.
func (f *Fleet) ask(patience time.Duration, calls func(context.Context) error) (err error) {
	f.unlocked(func() {
		ctx, cancel := context.WithTimeout(context.Background(), managerTimeout+patience)
		defer cancel()
		err = calls(ctx)
	})
	return err
}

// serviceOf is the unit that a slot should be.
func (f *Fleet) serviceOf(m *member, s *slot) systemd.Service {
	switch {
	case s != &m.Main:
		return f.Units.OnDemand(s.Name, m.def)
	case m.Scope == scopeOnDemand:
		return f.Units.OnDemand(m.name, m.def)
	}
	return f.Units.Service(m.def)
}

// pinned reports whether the unit stays defined while it is down.
func (s *slot) pinned() bool { return s == &s.member.Main && s.member.Scope != scopeOnDemand }

// refused reports whether an error is the host's final word, as opposed to a passing fault.
func refused(err error) bool {
	_, explained := errors.AsType[*problem.Error](err)
	return explained
}

func (f *Fleet) define(m *member) error {
	wanted, limits, service := m.service, m.def.Limits, f.serviceOf(m, &m.Main)
	err := f.ask(0, func(ctx context.Context) error {
		if wanted == "" { // it has become a schedule that only feeds a queue
			return f.Manager.Remove(ctx, service.Name)
		}
		if err := errors.Join(os.MkdirAll(f.Layout.UnitDir(m.Main.id), 0o700), f.Manager.Enforceable(ctx, service)); err != nil {
			return err
		}
		return f.Manager.Define(ctx, service)
	})
	switch {
	case err == nil:
		m.defined, m.Limits = wanted, limits
	case refused(err):
		m.undefinable = wanted
		m.failToStart(err, true)
		return nil
	default:
		m.Main.cued = true // it may be up without our knowing
		f.countTry(&m.Main, err)
	}
	return err
}

// countTry fails a run whose unit will not come up, so that nobody waits for it forever.
func (f *Fleet) countTry(s *slot, cause error) bool {
	if s.tries++; s.tries <= maxTries {
		return true
	}
	s.tries = 0
	s.member.failToStart(cause, false)
	return false
}

func (s *slot) silence() error {
	return problem.Newf(api.CodeStartFailed, "%s does not start", s.unit).Fix("see why: journalctl --user -u " + s.unit)
}

func (f *Fleet) startUnit(s *slot) error {
	m := s.member
	if !f.countTry(s, s.silence()) {
		return nil
	}
	s.Up = true
	f.touch(m) // stored first: after a crash, the launcher must not look like an operator's start
	pinned, def := s.pinned(), m.def
	var service systemd.Service
	if !pinned {
		service = f.serviceOf(m, s)
	}
	err := f.ask(0, func(ctx context.Context) error {
		if err := f.makeUnitDirs(s.id, def); err != nil {
			return err
		}
		if pinned {
			return f.Manager.Start(ctx, s.unit)
		}
		if err := f.Manager.Enforceable(ctx, service); err != nil {
			return err
		}
		return f.Manager.Run(ctx, service)
	})
	if err == nil {
		if r := m.Run; r != nil && m.fired() {
			runLog := r.Record.Log
			f.unlocked(func() { m.session.CreateRunLog(runLog) }) // while the manager works, rather than while the launcher waits
		}
		return nil
	}
	s.Up = false
	if refused(err) {
		m.failToStart(err, true)
		return nil
	}
	if pinned && s.tries == 1 {
		m.defined = "" // someone may have stopped its slice
		return nil
	}
	return err
}

// stopUnit is the one stop path: TERM to every process, the grace, KILL.
func (f *Fleet) stopUnit(s *slot) error {
	m := s.member
	paused, grace := m.Paused, m.def.StopGrace
	if m.Run != nil {
		grace = max(grace, m.Run.Def.StopGrace)
	}
	s.Stopping, m.Paused = true, false
	f.touch(m)
	err := f.ask(2*grace, func(ctx context.Context) error {
		_ = f.save() // the intent or park behind this stop; a full disk must not prevent it
		if paused {
			_ = f.Manager.Thaw(ctx, s.unit) // if it stays frozen, KILL still ends it
		}
		return f.Manager.Stop(ctx, s.unit)
	})
	if errors.Is(err, systemd.ErrSuperseded) {
		// An operator asked systemd for a start meanwhile: finish the stop, then obey.
		s.Stopping = s.process() != nil
		s.Up, s.cued = s.Stopping, true
		f.obey(m, systemd.JobStart)
		return nil
	} else if err != nil {
		return fmt.Errorf("stop %s: %w", s.unit, err)
	}
	s.dismiss()
	if err := f.collect(s); err != nil {
		return err
	}
	s.Stopping, s.Up, s.stray, s.tries = false, false, false, 0
	return nil
}

func (f *Fleet) setLimits(m *member) {
	limits, service := m.def.Limits, f.serviceOf(m, &m.Main)
	err := f.ask(0, func(ctx context.Context) error {
		if err := f.Manager.Enforceable(ctx, service); err != nil {
			return err
		}
		return f.Manager.SetLimits(ctx, service.Name, units.Limits(limits))
	})
	m.Limits = limits
	if err != nil {
		m.defined = "" // the next start is then refused, or has them
		m.LastFailure = "the new limits are not in force: " + err.Error()
		m.note(m.LastFailure)
	}
}

func (f *Fleet) removeUnit(s *slot) error {
	m := s.member
	main, pinned, timer, closing := s == &m.Main, s.pinned(), m.timerSet != "", f.closing
	err := f.ask(0, func(ctx context.Context) error {
		if closing && f.Manager.ShuttingDown(ctx) {
			return os.RemoveAll(f.Layout.UnitDir(s.id)) // it stops a timer only after the daemon, so waiting would deadlock
		}
		if main && timer {
			if err := f.Manager.Remove(ctx, f.Units.TimerName(m.name)); err != nil {
				return err
			}
		}
		if main && !pinned && !closing {
			return os.RemoveAll(f.Layout.UnitDir(s.id)) // it is ending, the manager collects it, and its name is never used again
		}
		return errors.Join(f.Manager.Remove(ctx, s.unit), os.RemoveAll(f.Layout.UnitDir(s.id)))
	})
	if err != nil && !f.closing { // the next daemon removes what is left
		return err
	}
	switch {
	case !main:
		f.displace(s)
		m.Hook = nil
	case m.removing || f.closing:
		if m.removing {
			f.Broker.Remove(m.name)
		}
		f.unpersist(m.name)
		f.forget(m)
	default: // it came back meanwhile
		m.defined, m.timerSet = "", ""
	}
	return nil
}
