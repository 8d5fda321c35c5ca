package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"harness/internal/config"
	"harness/internal/paths"
	"harness/ledger"
	"harness/systemd"
)

// recentRecords is how far back recovery looks for the record of a firing that the spool still holds.
const recentRecords = 50

// Recover rebuilds the fleet from the config, the state file, the ledger, the spool and whatever
// still runs, and sets it going. It waits for no unit's job.
func (f *Fleet) Recover(ctx context.Context, cfg *config.Config) error {
	listed, err := f.Manager.List(ctx, f.Units.Patterns()...)
	if err != nil {
		return fmt.Errorf("list the units: %w", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	stored, err := f.loadState(cfg)
	if err != nil {
		return err
	}
	files, sameBoot, err := f.readLive()
	if err != nil {
		return err
	}
	f.halted = true // nothing acts on half a picture
	f.restore(cfg, stored, files)
	f.recoverRuns(sameBoot)
	f.recoverFirings()
	orphans := f.recoverUnits(listed)
	f.countDay()
	f.halted = false
	if len(files) == 0 {
		f.startProfilesAtBoot()
	}
	f.markUnsaved()
	f.touchAll()
	f.Manager.Watch(func(unit string) { go f.cue(unit) })
	f.Manager.WatchExits(f.hearExit)
	go f.Clock.Listen(f.ring)
	go f.removeOrphans(orphans)
	go f.applyFleetLimits()
	return nil
}

// restore registers every member, each with what is stored of it.
func (f *Fleet) restore(cfg *config.Config, stored state, files []liveFile) {
	f.config, f.profile, f.projects = cfg, stored.Profile, stored.Projects
	if stored.Parks != nil {
		f.parks = stored.Parks
	}
	f.unclaimed = stored.Harnesses
	for _, def := range cfg.Harnesses {
		f.register(def, scopeGlobal)
	}
	for _, project := range f.projects {
		for _, def := range project.Harnesses {
			f.register(def, scopeProject)
		}
	}
	if len(cfg.Harnesses) > 0 { // or else its file may only be missing for now
		f.unclaimed = nil
	}
	for _, file := range files {
		f.restoreLive(file)
	}
	f.arrange()
	for _, name := range f.Broker.Names() {
		if f.members[name] == nil {
			f.Broker.Remove(name)
		}
	}
}

func (f *Fleet) restoreLive(file liveFile) {
	m := f.members[file.Name]
	switch {
	case m != nil:
	case file.Def != nil:
		m = f.add(file.Name, file.Def, file.Scope)
		m.removing = file.Scope == scopeOnDemand && file.Run == nil
	case file.Run != nil: // it left the config while no daemon ran
		m = f.add(file.Name, file.Run.Def, file.Scope)
		m.removing = true
	default:
		f.unpersist(file.Name)
		return
	}
	m.live, m.saved = file.live, file.Saved
	f.place(m, &m.Main, m.name)
	if m.Hook != nil {
		f.place(m, m.Hook, m.Hook.Name)
		m.Hook.cued = true
	}
	if r := m.Run; r != nil {
		r.granted, r.adopted, r.recorded = r.Proc != nil || r.Stage > stageMain, true, true // until the ledger shows it open
		if !m.def.NeedsRestart(r.Def) && m.def.Restart == r.Def.Restart {
			r.Def = m.def
		}
	}
	m.Main.cued = m.Main.Up || m.Run != nil
}

// recoverRuns pairs the ledger's open records with their members.
func (f *Fleet) recoverRuns(sameBoot bool) {
	for _, record := range f.Ledger.OpenRuns() {
		m := cmp.Or(f.onDemand(record.Harness, record.ID), f.members[record.Harness])
		switch {
		case m != nil && m.Run != nil && m.Run.Record.ID == record.ID:
			m.Run.recorded = false
		case m != nil && m.Run == nil && sameBoot && !record.Trigger.OnDemand():
			f.carry(m, record) // the last daemon admitted it, and died before it could start anything
			m.Next, m.Held = nil, false
		default:
			f.interrupt(m, record)
		}
	}
	for _, m := range f.order {
		if r := m.Run; r != nil && r.recorded {
			r.Stage, r.Proc = stageDone, nil
		}
		if m.Run != nil && m.Run.Proc != nil {
			f.adopt(m)
		} else {
			m.session.End()
		}
	}
}

// interrupt closes the record of a run that is gone, with no known exit.
func (f *Fleet) interrupt(m *member, record ledger.Run) {
	lostOrder().verdict().apply(&record)
	if err := f.Ledger.End(record); err != nil {
		f.Log.Error("cannot write the ledger", "harness", record.Harness, "error", err)
	}
	if m != nil && m.def.IsJob() {
		m.session.NoteRun(f.Layout.Run(record.Harness, record.ID, paths.RunLog), describeEnd(record))
	} else if m != nil {
		m.session.Note(describeEnd(record))
	}
}

// adopt carries on with a process that an earlier daemon started.
func (f *Fleet) adopt(m *member) {
	r := m.Run
	if r.Stage == stageMain {
		d := f.draftOf(m)
		env := newEnvironment(d.base)
		_ = d.readEnv(env) // without it the tracker only looks in the default places
		d.program.Env = env.list()
		f.follow(m, d)
	}
	r.hungUp = !m.session.Live()
}

// recoverFirings queues again what the spool holds and the ledger has no record of.
func (f *Fleet) recoverFirings() {
	recorded := map[string][]ledger.Run{}
	for _, pending := range f.Spool.Pending() {
		m := f.members[pending.Harness]
		if m == nil {
			f.release(&member{name: pending.Harness}, pending.Seq)
			continue
		}
		if _, read := recorded[m.name]; !read {
			recorded[m.name] = f.recent(m.name)
		}
		switch {
		case m.Run != nil && m.Run.Record.Firing == pending.Seq:
		case slices.ContainsFunc(recorded[m.name], func(record ledger.Run) bool { return record.Firing == pending.Seq }):
			f.release(m, pending.Seq)
		default:
			f.requeue(m, pending.Seq)
		}
	}
	for _, m := range f.order {
		m.recoverMark(f.Ledger.Summary(m.name).Last)
	}
}

func (f *Fleet) recent(name string) []ledger.Run {
	records, err := f.Ledger.Query(ledger.Query{Harnesses: []string{name}, Limit: recentRecords})
	if err != nil {
		f.Log.Error("cannot read the ledger", "harness", name, "error", err)
	}
	return records
}

func (f *Fleet) requeue(m *member, seq int64) {
	event, err := f.Spool.Event(seq)
	if err != nil {
		f.Log.Error("cannot read a stored event", "harness", m.name, "error", err)
		return
	}
	fired := firing{Trigger: ledger.Trigger(event.Kind), Seq: seq, At: event.ReceivedAt, Override: slices.Contains(m.saved.OverBudget, seq)}
	switch {
	case !event.ReplayedAt.IsZero():
		fired.Trigger = ledger.TriggerManual
	case fired.Trigger == ledger.TriggerQueue: // nobody holds its message, so the queue delivers it again
		f.release(m, seq)
		return
	case event.Source == "":
		fired.Windows = spanOf(event.Typed)
	case fired.fromSource() && !m.def.Hours.Contains(fired.At):
		fired.event = event
		f.skip(m, fired, ledger.ReasonOutsideHours, f.Clock.Now())
		return
	}
	if m.def.Enqueue != "" && !fired.Windows.Last.IsZero() {
		go f.feedQueue(m, m.def.Enqueue, fired)
		return
	}
	m.queue = append(m.queue, fired)
}

// recoverMark covers a crash between deciding a window and saving the mark.
func (m *member) recoverMark(last *ledger.Run) {
	if m.saved.Mark.At.IsZero() {
		return
	}
	var decided []time.Time
	if last != nil {
		decided = append(decided, last.Window)
	}
	if m.Run != nil {
		decided = append(decided, m.Run.Record.Window)
	}
	for _, fired := range m.queue {
		decided = append(decided, fired.Windows.Last)
	}
	for _, window := range decided {
		m.saved.Mark.At = latest(m.saved.Mark.At, window)
	}
}

// recoverUnits learns which units exist, and returns those that belong to no member.
func (f *Fleet) recoverUnits(listed []systemd.Listed) (orphans []string) {
	for _, unit := range listed {
		switch s, timed := f.slots[unit.Name], f.beside[unit.Name]; {
		case unit.Fingerprint == "": // the user's own, with a name like ours
		case s != nil:
			s.cued = s.cued || unit.Active != systemd.Inactive
			if s.pinned() {
				s.member.defined = unit.Fingerprint
			}
		case timed != nil:
			timed.timerSet = unit.Fingerprint
		default:
			orphans = append(orphans, unit.Name)
		}
	}
	return orphans
}

// removeOrphans clears away what is left of harnesses that went while no daemon ran.
func (f *Fleet) removeOrphans(units []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, unit := range units {
		if f.slots[unit] != nil {
			continue // a reload has claimed it meanwhile
		}
		if err := f.ask(0, func(ctx context.Context) error { return f.Manager.Remove(ctx, unit) }); err != nil {
			f.Log.Warn("cannot remove a unit that no harness owns", "unit", unit, "error", err)
		}
	}
	dirs, _ := os.ReadDir(f.Layout.UnitDir("")) // there may be none yet
	for _, dir := range dirs {
		if f.slots[dir.Name()] == nil && !f.halted {
			_ = os.RemoveAll(f.Layout.UnitDir(dir.Name())) // or the next daemon tries again
		}
	}
}
