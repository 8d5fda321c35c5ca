package reconcile

import (
	"context"
	"slices"

	"harness/internal/api"
	"harness/internal/trigger"
	"harness/ledger"
)

// Fire offers an event to each harness that is bound to its source. The event and what became of it
// are on disk when it returns.
func (f *Fleet) Fire(_ context.Context, event *trigger.Event) ([]api.Firing, error) {
	firings, err := f.offer(event)
	// The first delivery of a duplicate may still be on its way to the disk.
	if err := f.sync(); err != nil {
		return nil, err
	}
	return firings, err
}

func (f *Fleet) offer(event *trigger.Event) ([]api.Firing, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.halted:
		return nil, errClosing
	case f.Spool.Seen(event.Source, event.DeliveryID()):
		return nil, trigger.ErrDuplicate
	}
	members := f.bound[event.Source]
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.name
	}
	seq, err := f.Spool.Put(event, names)
	if err != nil {
		return nil, err
	}
	now, firings := f.Clock.Now(), make([]api.Firing, len(members))
	for i, m := range members {
		result := f.fire(m, firing{Trigger: ledger.Trigger(event.Kind), Seq: seq, At: event.ReceivedAt, event: event}, now)
		firings[i] = api.Firing{Harness: m.name, Decision: result.Decision, Seq: seq}
		if result.Run != nil {
			firings[i].RunID = result.Run.ID
		}
		f.touch(m)
	}
	return firings, nil
}

// Ready blocks until every harness bound to a queue would start a run now.
func (f *Fleet) Ready(ctx context.Context, source string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.await(ctx, &f.changed, func() bool {
		now := f.Clock.Now()
		return len(f.bound[source]) > 0 && !slices.ContainsFunc(f.bound[source], func(m *member) bool {
			_, held := f.blocking(m, firing{}, now)
			return held || m.Run != nil || len(m.queue) > 0 || !m.def.Hours.Contains(now) || !f.mayRun(m, firing{}, now)
		})
	})
}

// Await returns a firing's final record.
func (f *Fleet) Await(ctx context.Context, fired api.Firing) (ledger.Run, error) {
	return f.AwaitRun(ctx, api.AwaitRequest{Name: fired.Harness, RunID: fired.RunID, Firing: fired.Seq})
}

// CatchUp gives one run, with no event, to each harness of a channel that may have missed some.
func (f *Fleet) CatchUp(source string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.bound[source] {
		if m.def.CatchUp {
			m.saved.CatchUpOwed = true
			f.markUnsaved()
			f.touch(m)
		}
	}
}

// SourceChanged puts a source's new state on the feed.
func (f *Fleet) SourceChanged(source api.Source) {
	f.Outside.Publish(api.Event{
		Kind: api.EventSourceChanged, At: f.Clock.Now(),
		Source: source.Source, SourceKind: source.Kind, State: source.State, Error: source.Error,
	})
}
