package reconcile

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"harness/internal/api"
	"harness/ledger"
)

// handoverPatience is how long steps under way get to finish before a handover. One cut short is taken again.
const handoverPatience = time.Second

// Shutdown stops every harness, keeps its intent, and removes its units. A later, plain call cuts a graceful one short.
func (f *Fleet) Shutdown(ctx context.Context, in api.ShutdownRequest) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closing = true
	how := lifecycle{Graceful: in.Graceful, Cap: in.Cap}
	for _, m := range slices.Backward(slices.Clone(f.order)) {
		m.end(order{Outcome: ledger.Interrupted, Reason: ledger.ReasonShutdown, Deadline: how.deadline(m, f.Clock.Now())})
		f.touch(m)
	}
	if err := f.await(ctx, &f.changed, f.allGone); err != nil {
		return err
	}
	f.stopOnce.Do(func() { close(f.stopped) })
	return nil
}

func (f *Fleet) allGone() bool {
	return !slices.ContainsFunc(f.order, func(m *member) bool { return !m.gone })
}

// Stopped is closed once Shutdown has stopped every harness. The fleet calls that itself at a logout.
func (f *Fleet) Stopped() <-chan struct{} { return f.stopped }

// noticeShutdown shuts the fleet down if the service manager itself is going down.
func (f *Fleet) noticeShutdown() {
	if f.closing {
		return
	}
	go func() {
		// An exit record may tell of a shutdown that is long over.
		if ctx := context.Background(); f.Manager.ShuttingDown(ctx) {
			_ = f.Shutdown(ctx, api.ShutdownRequest{}) // it fails only with its context
		}
	}()
}

// Close takes no further step and saves the state. Whatever still runs is left for the next daemon.
func (f *Fleet) Close() error {
	f.mu.Lock()
	f.halted = true
	ctx, cancel := context.WithTimeout(context.Background(), handoverPatience)
	defer cancel()
	_ = f.await(ctx, &f.changed, func() bool {
		return !slices.ContainsFunc(f.order, func(m *member) bool { return m.working && !m.Main.Stopping })
	})
	for _, m := range f.order {
		if !m.gone {
			f.persist(m)
		}
	}
	stopped := f.closing && f.allGone()
	f.mu.Unlock()
	err := errors.Join(f.save(), f.sync(), f.Clock.Close(), f.kills.Close())
	f.mu.Lock()
	defer f.mu.Unlock()
	f.savedLast = true
	if stopped {
		err = errors.Join(err, os.RemoveAll(f.liveDir()))
	}
	return err
}
