package trigger

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"harness/internal/api"
	"harness/internal/config"
	"harness/ledger"
)

// fleet is a Sink with one place: it spools as the real one does, and runs one event at a time.
type fleet struct {
	spool *Spool
	work  func(*Event) ledger.Run // nil succeeds at once

	mu       sync.Mutex
	changed  chan struct{}
	events   []*Event
	runs     map[int64]ledger.Run
	busy     bool
	held     bool
	refusal  error
	catchUps int
	states   []string
	log      bytes.Buffer
}

func newFleet(t testing.TB) *fleet {
	return &fleet{spool: openSpool(t, t.TempDir()), changed: make(chan struct{}), runs: map[int64]ledger.Run{}}
}

func (f *fleet) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *fleet) until(ctx context.Context, holds func() bool) error {
	for {
		f.mu.Lock()
		ok, changed := holds(), f.changed
		f.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f *fleet) Fire(_ context.Context, e *Event) (firings []api.Firing, err error) {
	f.with(func() {
		if err = f.refusal; err != nil {
			return
		}
		if f.spool.Seen(e.Source, e.DeliveryID()) {
			err = ErrDuplicate
			return
		}
		seq := must(f.spool.Put(e, []string{"job"}))
		f.events = append(f.events, e)
		firings = []api.Firing{{Harness: "job", Decision: api.Started, RunID: int64(len(f.events)), Seq: seq}}
		if f.work == nil {
			f.runs[seq] = ledger.Run{Outcome: ledger.Success}
			return
		}
		f.busy = true
		go func() {
			run := f.work(e)
			f.with(func() { f.runs[seq], f.busy = run, false })
		}()
	})
	if err != nil {
		return nil, err
	}
	return firings, f.spool.Sync()
}

func (f *fleet) Ready(ctx context.Context, _ string) error {
	return f.until(ctx, func() bool { return !f.busy && !f.held })
}

func (f *fleet) Await(ctx context.Context, firing api.Firing) (run ledger.Run, err error) {
	err = f.until(ctx, func() (ok bool) { run, ok = f.runs[firing.Seq]; return ok })
	return run, err
}

func (f *fleet) CatchUp(string)             { f.with(func() { f.catchUps++ }) }
func (f *fleet) SourceChanged(s api.Source) { f.with(func() { f.states = append(f.states, s.State) }) }

func (f *fleet) Write(p []byte) (n int, err error) {
	f.with(func() { n, err = f.log.Write(p) })
	return n, err
}

func (f *fleet) fired() (events []*Event) {
	f.with(func() { events = slices.Clone(f.events) })
	return events
}

func (f *fleet) await(t testing.TB, count int) []*Event {
	t.Helper()
	eventually(t, "the events have fired", func() bool { return len(f.fired()) >= count })
	return f.fired()
}

func (f *fleet) sources(t testing.TB, options Options) *Sources {
	options.Spool, options.Log = f.spool, slog.New(slog.NewTextHandler(f, nil))
	s := NewSources(f, options)
	t.Cleanup(s.Close)
	return s
}

func boundTo(sources ...string) []*config.Harness {
	return []*config.Harness{{Name: "job", Triggers: sources}}
}

func counter(s *Sources, o outcome) int64 { return s.List()[0].Counters[string(o)] }

func awaitCounter(t testing.TB, s *Sources, o outcome, want int64) {
	t.Helper()
	eventually(t, "the source has counted "+string(o), func() bool { return counter(s, o) >= want })
	equal(t, counter(s, o), want)
}

func awaitState(t testing.TB, s *Sources, state string) {
	t.Helper()
	eventually(t, "the source is "+state, func() bool { return s.List()[0].State == state })
}
