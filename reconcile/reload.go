package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/ledger"
)

// Apply makes the fleet follow a new config. It touches no live process but those of removed harnesses.
func (f *Fleet) Apply(cfg *config.Config) error {
	defer f.applyFleetLimits()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, def := range cfg.Harnesses {
		m := f.members[def.Name]
		if f.project(def.Name) != nil || m != nil && m.Scope != scopeGlobal {
			return problem.Newf(api.CodeProjectCollision, "%s:%d: the name %q is taken by a project or a scratchpad", def.File, def.Line, def.Name).
				Fix("rename the harness, or remove the other with harness down or harness rm")
		}
	}
	f.config = cfg
	f.replaceMembers(cfg.Harnesses, scopeGlobal, func(m *member) bool { return m.Scope == scopeGlobal })
	if len(cfg.Harnesses) > 0 {
		f.unclaimed = nil
	}
	f.countDay()
	f.touchAll()
	return nil
}

// replaceMembers makes defs the whole of one group of members. The caller touches them.
func (f *Fleet) replaceMembers(defs []*config.Harness, from scope, inGroup func(*member) bool) {
	kept := make(map[string]bool, len(defs))
	for _, def := range defs {
		kept[def.Name] = true
		switch m := f.members[def.Name]; {
		case m == nil:
			f.register(def, from)
		case m.removing:
			m.removing, m.saved = false, saved{}
			f.redefine(m, def)
			f.seed(m)
		case m.def != def:
			f.update(m, def)
		}
	}
	for _, m := range f.order {
		if inGroup(m) && !kept[m.name] {
			f.remove(m)
		}
	}
	f.arrange()
	f.markUnsaved()
}

// register adds a member with what is stored of it, or else with its first intent.
func (f *Fleet) register(def *config.Harness, from scope) {
	m := f.add(def.Name, def, from)
	var known bool
	if m.saved, known = f.unclaimed[def.Name]; !known {
		f.seed(m)
	}
	delete(f.unclaimed, def.Name)
}

func (f *Fleet) update(m *member, def *config.Harness) {
	old := m.def
	f.redefine(m, def)
	if r := m.Run; r != nil && r.Def == old && !def.NeedsRestart(old) && def.Restart == old.Restart {
		r.Def = def // so that the old config can be freed
	}
	if def.Schedule == nil {
		m.saved.Mark, m.saved.Disarmed = mark{}, false
	}
	if def.Hours == nil {
		m.saved.LeaseUntil = time.Time{}
	}
	switch {
	case def.IsJob() && !old.IsJob():
		m.saved.Enabled = false
	case !def.IsJob() && old.IsJob():
		f.discardQueue(m, ledger.ReasonReload)
		m.Failed = false
		f.seed(m)
	}
}

// remove has a member stopped and forgotten. The caller touches it.
func (f *Fleet) remove(m *member) {
	m.removing = true
	f.discardQueue(m, ledger.ReasonReload)
}

// seed gives a harness that is not yet known its first intent.
func (f *Fleet) seed(m *member) {
	if f.config.Autostarts(m.def) {
		f.setIntent(m, true, author{source: "autostart"})
	}
}

// arrange puts the members in listing order, and rebuilds what follows from their definitions.
func (f *Fleet) arrange() {
	position := map[*config.Harness]int{}
	defs := slices.Clone(f.config.Harnesses)
	for _, project := range f.projects {
		defs = append(defs, project.Harnesses...)
	}
	for i, def := range defs {
		position[def] = i - len(defs) // the rest, at 0, keep their order
	}
	slices.SortStableFunc(f.order, func(a, b *member) int { return position[a.def] - position[b.def] })
	active := map[string]bool{}
	for _, name := range cmp.Or(f.activeProfile(), &config.Profile{}).Harnesses {
		active[name] = true
	}
	f.bound = map[string][]*member{}
	for _, m := range f.listed() {
		m.inProfile = active[m.name]
		for _, source := range m.def.Triggers {
			f.bound[source] = append(f.bound[source], m)
		}
	}
}

// AwaitApplied returns once removed harnesses are gone and every other has its units.
func (f *Fleet) AwaitApplied(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.awaitApplied(ctx, slices.Clone(f.order))
}

func (f *Fleet) awaitApplied(ctx context.Context, members []*member) error {
	for _, m := range members {
		// A graceful close or a stop of someone else's is not this change's to wait for.
		settled := func() bool {
			return m.gone || !m.removing && (!m.retryAt.IsZero() || m.Main.Stopping || m.Hook != nil || !m.working && m.turn != turnAwaited && m.settled(api.VerbStart))
		}
		if err := f.await(ctx, &m.changed, settled); err != nil {
			return err
		}
	}
	f.unlocked(func() { _ = f.save() }) // it reports its own failure
	return nil
}

// Plan says what Apply would do.
func (f *Fleet) Plan(cfg *config.Config) []api.Change {
	f.mu.Lock()
	defer f.mu.Unlock()
	running := map[string]bool{}
	for _, m := range f.order {
		running[m.name] = m.Run != nil
	}
	return Changes(f.config, cfg, running)
}

// Changes lists how the harnesses of next differ from those of current, and what a reload does about each.
func Changes(current, next *config.Config, running map[string]bool) []api.Change {
	changes, old := []api.Change{}, map[string]*config.Harness{}
	for _, def := range current.Harnesses {
		old[def.Name] = def
	}
	for _, def := range next.Harnesses {
		was := old[def.Name]
		delete(old, def.Name)
		if was == nil {
			changes = append(changes, api.Change{Name: def.Name, Action: "add", Effect: effectOfAdding(def, next)})
		} else if keys := def.ChangedKeys(was); len(keys) > 0 {
			changes = append(changes, api.Change{Name: def.Name, Action: "change", Keys: keys, Effect: effectOfChange(def, was, keys, running[def.Name])})
		}
	}
	for _, def := range current.Harnesses {
		if old[def.Name] != nil {
			effect := map[bool]string{true: "stops, and is forgotten", false: "is forgotten"}[running[def.Name]]
			changes = append(changes, api.Change{Name: def.Name, Action: "remove", Effect: effect})
		}
	}
	return changes
}

func effectOfAdding(def *config.Harness, cfg *config.Config) string {
	switch {
	case def.IsJob():
		return "is armed"
	case cfg.Autostarts(def):
		return "starts"
	}
	return "stays stopped"
}

func effectOfChange(def, was *config.Harness, keys []string, running bool) string {
	switch {
	case slices.Equal(keys, []string{"enabled"}):
		return "none: enabled only seeds a new harness"
	case running && def.NeedsRestart(was):
		return "restart to apply"
	}
	return "applies at once"
}
