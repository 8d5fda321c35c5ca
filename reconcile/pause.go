package reconcile

import (
	"context"
	"errors"
	"slices"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/ledger"
)

// Pause freezes every process of a harness.
func (f *Fleet) Pause(_ context.Context, in api.NameRequest) (api.Harness, error) {
	return f.setPaused(in.Name, true, f.Manager.Freeze)
}

// Unpause thaws them.
func (f *Fleet) Unpause(_ context.Context, in api.NameRequest) (api.Harness, error) {
	return f.setPaused(in.Name, false, f.Manager.Thaw)
}

func (f *Fleet) setPaused(name string, paused bool, apply func(context.Context, string) error) (api.Harness, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.findRunning(name)
	if err != nil {
		return api.Harness{}, err
	}
	r := m.Run
	if m.Paused != paused {
		if err := f.ask(0, func(ctx context.Context) error { return apply(ctx, m.Main.unit) }); err != nil {
			return api.Harness{}, err
		}
		if m.Run == r && m.program() != nil {
			m.Paused, r.ThawedAt = paused, f.Clock.Now()
			m.note(map[bool]string{true: "paused", false: "unpaused"}[paused])
			f.touch(m)
		}
	}
	return f.view(m, f.Clock.Now(), false), nil
}

func (f *Fleet) findRunning(name string) (*member, error) {
	m, err := f.find(name)
	if err == nil && !m.running() {
		return nil, problem.Newf(api.CodeNotRunning, "%s is %s", name, m.state()).Fix("start it: harness start " + name)
	}
	return m, err
}

// Drain lets nothing new start, and leaves what runs alone.
func (f *Fleet) Drain(ctx context.Context, in api.DrainRequest) ([]api.Harness, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	members, err := f.setDraining(in, true)
	if err != nil || !in.Wait {
		return f.views(members, false), err
	}
	if in.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, in.Timeout)
		defer cancel()
	}
	busy := func(m *member) bool {
		owner := f.ownerOf(m)
		if owner.Scope == scopeOnDemand { // it belongs to no harness
			return m.Run != nil && f.draining && len(in.Names) == 0
		}
		return m.Run != nil && owner.draining && slices.Contains(members, owner)
	}
	err = f.await(ctx, &f.changed, func() bool { return !slices.ContainsFunc(f.order, busy) })
	if errors.Is(err, context.DeadlineExceeded) {
		err = problem.Newf(api.CodeDrainTimeout, "%s is still busy after %s", f.order[slices.IndexFunc(f.order, busy)].name, in.Timeout).
			Fix("the drain stands: wait longer, or stop it")
	}
	return f.views(members, false), err
}

// Undrain lifts a drain.
func (f *Fleet) Undrain(_ context.Context, in api.DrainRequest) ([]api.Harness, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	members, err := f.setDraining(api.DrainRequest{Names: in.Names}, false)
	return f.views(members, false), err
}

func (f *Fleet) setDraining(in api.DrainRequest, draining bool) ([]*member, error) {
	members := f.listed()
	if len(in.Names) > 0 {
		members = nil
	} else {
		f.draining = draining
		f.changed.broadcast() // for the runs that wait for a place
	}
	for _, name := range in.Names {
		m, err := f.find(name)
		if err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	for _, m := range members {
		m.draining = draining
		if in.Discard {
			f.discardQueue(m, ledger.ReasonDraining)
		}
		f.touch(m)
	}
	return members, nil
}

// fleetDrained turns away a run that belongs to no harness.
func fleetDrained() error {
	return problem.New(api.CodeDraining, "nothing can start: the whole fleet is drained").Fix("lift the drain: harness undrain")
}

// drain is "draining" while a drained member still has a process, then "drained".
func (m *member) drain() string {
	switch {
	case !m.draining:
		return ""
	case m.Run != nil:
		return "draining"
	}
	return "drained"
}
