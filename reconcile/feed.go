package reconcile

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"harness/internal/api"
)

// feedBacklog is how far a reader may fall behind: enough for a fleet of 2,000 to start.
const feedBacklog = 8192

// Feed hands events to readers. A slow reader loses events and is told so; it slows nobody.
type Feed struct {
	mu      sync.Mutex
	readers map[*reader]struct{}
	dropped atomic.Int64
}

type reader struct {
	filter api.EventsRequest
	ready  chan struct{}
	// Guarded by Feed.mu.
	backlog []api.Event
}

func (r *reader) wants(event api.Event) bool {
	return (len(r.filter.Kinds) == 0 || slices.Contains(r.filter.Kinds, event.Kind)) &&
		(len(r.filter.Names) == 0 || slices.Contains(r.filter.Names, event.Name))
}

// Publish never blocks.
func (f *Feed) Publish(event api.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for r := range f.readers {
		if !r.wants(event) {
			continue
		}
		if len(r.backlog) >= feedBacklog {
			f.dropped.Add(int64(len(r.backlog)))
			r.backlog = []api.Event{{Kind: api.EventLagged, At: event.At}}
		}
		r.backlog = append(r.backlog, event)
		select {
		case r.ready <- struct{}{}:
		default:
		}
	}
}

// Dropped counts the events that slow readers have lost.
func (f *Feed) Dropped() int64 { return f.dropped.Load() }

// Follow sends the events that pass filter, until ctx is done or send fails.
func (f *Feed) Follow(ctx context.Context, filter api.EventsRequest, send func(api.Event) error) error {
	r := &reader{filter: filter, ready: make(chan struct{}, 1), backlog: []api.Event{{Kind: api.EventSubscribed}}}
	f.mu.Lock()
	if f.readers == nil {
		f.readers = map[*reader]struct{}{}
	}
	f.readers[r] = struct{}{}
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.readers, r)
	}()
	for {
		f.mu.Lock()
		events := r.backlog
		r.backlog = nil
		f.mu.Unlock()
		for _, event := range events {
			if err := send(event); err != nil {
				return err
			}
		}
		select {
		case <-r.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
