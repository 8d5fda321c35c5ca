package reconcile

import (
	"context"
	"os"
	"slices"

	"harness/internal/launch"
	"harness/ledger"
	"harness/systemd"
)

// Launch holds a unit's launcher until its program is admitted or the unit is stopped.
func (f *Fleet) Launch(ctx context.Context, request *launch.Request) {
	ctx, release := context.WithCancel(ctx)
	defer release()
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.slots[request.ID]
	if s == nil || s.id != request.ID {
		return
	}
	c := &caller{Request: request, ctx: ctx, release: release}
	s.callers = append(s.callers, c)
	f.touch(s.member)
	f.unlocked(func() { <-ctx.Done() })
	s.callers = slices.DeleteFunc(s.callers, func(other *caller) bool { return other == c })
	if s.launcher == c {
		s.launcher = nil
		f.touch(s.member)
	}
}

// Exited keeps ExecStopPost waiting until the exit is dealt with. Until then the unit still shows
// whether someone asked for it, and `systemctl stop` returns to a listing and a ledger that agree.
func (f *Fleet) Exited(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.slots[id]
	if s == nil {
		_ = os.RemoveAll(f.Layout.UnitDir(id)) // its record has made the directory again; or else the next daemon removes it
		return
	}
	if s.Stopping {
		return
	}
	m := s.member
	s.cued = s.cued || s.reaped == ""
	s.reaped = "" // its record stays, in case we die before the exit is stored
	f.touch(m)
	ctx, cancel := context.WithTimeout(context.Background(), managerTimeout)
	defer cancel()
	// After the timeout the record is still on disk, for the next look.
	_ = f.await(ctx, &m.changed, func() bool {
		return m.gone || s.Stopping || !s.cued && !s.looking && (s != &m.Main || m.Run == nil || m.Run.Stage != stageDone)
	})
	f.unlocked(func() { _ = f.save() }) // save reports its own failure
}

// Due is a timer's cue to look at the clock.
func (f *Fleet) Due(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.slots[id]; s != nil {
		f.touch(s.member)
	}
}

// cue looks at a unit that went down unannounced, or at all of them if unit is empty.
func (f *Fleet) cue(unit string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.beside[unit]; m != nil {
		if unit == f.Units.TimerName(m.name) {
			m.timerCued = true
		} else {
			m.Main.cued = true // a pattern such as harness-* stops the slice too, which unloads the service
		}
		f.touch(m)
		return
	}
	slots := map[string]*slot{unit: f.slots[unit]}
	if unit == "" {
		slots = f.slots
	}
	for _, s := range slots {
		if s != nil && (s.Up || s.reaped != "") && !s.Stopping {
			s.cued = true
			f.touch(s.member)
		}
	}
}

func (f *Fleet) status(s *slot) (status systemd.Status, err error) {
	err = f.ask(0, func(ctx context.Context) error {
		status, err = f.Manager.Status(ctx, s.unit)
		return err
	})
	return status, err
}

// vet believes a caller only if the manager names it as the unit's main process, and it has not yet
// become the program. Secrets thus go to nothing else, and once per invocation.
func (f *Fleet) vet(s *slot) error {
	m, c := s.member, s.callers[0]
	status, err := f.status(s)
	if err != nil {
		return err
	}
	s.callers = slices.DeleteFunc(s.callers, func(other *caller) bool { return other == c })
	proc := s.process()
	again := proc != nil && proc.Invocation == c.Invocation
	if c.ctx.Err() != nil || status.MainPID != c.PID || status.InvocationID != c.Invocation ||
		status.Active != systemd.Activating || again && !m.Run.adopted {
		c.release()
		return nil
	}
	if again {
		f.unspawn(m) // the last daemon died before it could hand the program over
	} else if proc != nil {
		s.callers, s.cued = append(s.callers, c), true // first learn how the old process ended
		return nil
	}
	c.cgroup = status.Cgroup
	s.dismiss()
	s.launcher, s.tries, s.silent = c, 0, ""
	if !s.Up {
		s.Up = true
		if s.pinned() && m.wants(s) == wantDown {
			f.obey(m, systemd.JobStart)
		}
	}
	return nil
}

// obey treats what an operator did with systemctl as the verb of the same name.
func (f *Fleet) obey(m *member, job systemd.Job) {
	by := author{source: "systemctl:" + string(job)}
	var err error
	switch {
	case m.removing || f.closing:
	case job == systemd.JobStop && m.fired():
		f.cancel(m, order{Outcome: ledger.Cancelled, Reason: ledger.ReasonOperator, Detail: "systemctl stop"})
	case job == systemd.JobStop:
		f.stop(m, lifecycle{}, by)
	case job == systemd.JobStart && m.fired():
		_, err = f.fireByHand(m, firing{}, nil)
	default:
		err = f.start(m, lifecycle{replace: job == systemd.JobRestart}, by)
	}
	if err != nil {
		m.note("systemctl " + string(job) + " refused: " + err.Error())
	}
}
