package ondemand

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/ledger"
)

const (
	// pacePerReader spaces out a busy run's batches, so that writing to its readers takes a small
	// share of a core however many they are.
	pacePerReader = 200 * time.Microsecond
	maxPace       = 250 * time.Millisecond
	// maxHeldBytes bounds a follower's memory. A reader that is further behind is served from the disk.
	maxHeldBytes  = 8 << 20
	catchUpBatch  = 64
	eventOverhead = 512
)

// Event is a run's event as all its readers share it.
type Event struct {
	api.RunEvent
	encoding sync.Once
	encoded  []byte
}

// Encoded calls encode for the first reader only. All readers of a run must encode alike.
func (e *Event) Encoded(encode func(api.RunEvent) []byte) []byte {
	e.encoding.Do(func() { e.encoded = encode(e.RunEvent) })
	return e.encoded
}

func (e *Event) size() int {
	p := &e.Payload
	return eventOverhead + len(p.Content) + len(p.Arguments) + len(p.Output) + len(p.Error)
}

// follower is the one goroutine that translates a run, for as long as the run has readers.
type follower struct {
	stop    context.CancelFunc
	cue     chan struct{}
	readers int // guarded by Service.followMu

	mu      sync.Mutex
	pending []agent.Event
	events  []*Event
	held    int
	dropped bool // events no longer begins with the first
	begun   bool // events has all that was recorded when the follower started
	changed chan struct{}
	done    bool
	err     error
}

// Observe takes what an agent has just done, once that is in its activity file. It never blocks.
func (s *Service) Observe(ref api.RunRef, event agent.Event) {
	s.followMu.Lock()
	f := s.followers[ref]
	s.followMu.Unlock()
	if f == nil {
		return
	}
	f.mu.Lock()
	f.pending = append(f.pending, event)
	f.mu.Unlock()
	select {
	case f.cue <- struct{}{}:
	default:
	}
}

// Follow sends a run's events in batches, from Seq from to the terminal one. The first batch comes at
// once, and may be empty. A position that the run has not reached means the beginning.
func (s *Service) Follow(ctx context.Context, ref api.RunRef, from int64, send func([]*Event) error) error {
	f := s.join(ref)
	defer s.leave(ref, f)
	for first := true; ; {
		f.mu.Lock()
		events, dropped, begun, changed, done, err := f.events, f.dropped, f.begun, f.changed, f.done, f.err
		f.mu.Unlock()
		if begun && len(events) > 0 {
			next := events[len(events)-1].Seq + 1
			if first && from > next {
				from = 0
			}
			if dropped && from < events[0].Seq {
				if err := s.catchUp(ref, from, events[0].Seq, send); err != nil {
					return err
				}
			}
			at, _ := slices.BinarySearchFunc(events, from, func(e *Event, seq int64) int { return cmp.Compare(e.Seq, seq) })
			if first || at < len(events) {
				err = cmp.Or(send(events[at:]), err)
			}
			from, first = next, false
		}
		if err != nil || done {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var errCaughtUp = errors.New("caught up")

// catchUp sends the recorded events from Seq from up to, and without, until.
func (s *Service) catchUp(ref api.RunRef, from, until int64, send func([]*Event) error) error {
	var batch []*Event
	err := s.Archive.Events(ref, func(event api.RunEvent) (err error) {
		if event.Seq >= until {
			return errCaughtUp
		}
		if event.Seq >= from {
			batch = append(batch, &Event{RunEvent: event})
		}
		if len(batch) == catchUpBatch {
			batch, err = nil, send(batch)
		}
		return err
	})
	if err != nil && !errors.Is(err, errCaughtUp) {
		return err
	}
	return send(batch)
}

// Events is Follow, an event at a time.
func (s *Service) Events(ctx context.Context, in api.RunEventsRequest, send func(api.RunEvent) error) error {
	return s.Follow(ctx, in.RunRef, in.From, func(events []*Event) (err error) {
		for i := 0; i < len(events) && err == nil; i++ {
			err = send(events[i].RunEvent)
		}
		return err
	})
}

func (s *Service) join(ref api.RunRef) *follower {
	s.followMu.Lock()
	defer s.followMu.Unlock()
	f := s.followers[ref]
	if f == nil {
		ctx, stop := context.WithCancel(context.Background())
		f = &follower{stop: stop, cue: make(chan struct{}, 1), changed: make(chan struct{})}
		s.followers[ref] = f // before the file is read, so that no event falls between the two
		go func() {
			last, err := s.translate(ctx, ref, f)
			f.publish(last, true, err)
		}()
	}
	f.readers++
	return f
}

func (s *Service) leave(ref api.RunRef, f *follower) {
	s.followMu.Lock()
	defer s.followMu.Unlock()
	if f.readers--; f.readers == 0 {
		f.stop()
		delete(s.followers, ref)
	}
}

// translate publishes a run's events until it ends, and returns the last of them.
func (s *Service) translate(ctx context.Context, ref api.RunRef, f *follower) ([]api.RunEvent, error) {
	run, err := s.History.Record(ref.Name, ref.ID)
	if err != nil {
		return nil, err
	}
	t, err := s.recorded(run, func(event api.RunEvent) error {
		f.hold(event)
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	var events []api.RunEvent
	if run.Open() {
		// A reader that comes back from the last daemon must find its position in the first batch.
		f.publish(t.translate(f.take()), false, nil)
		if run, err = s.relay(ctx, ref, f, t); err != nil {
			return nil, err
		}
		events = t.translate(f.take())
	}
	return append(events, t.end(run, s.printedInstead(run, t))), nil
}

// relay publishes what is observed, and returns the run once it has ended.
func (s *Service) relay(ctx context.Context, ref api.RunRef, f *follower, t *translator) (run ledger.Run, err error) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		run, err = s.ended(ctx, ref)
	}()
	for cue, rested := f.cue, (<-chan time.Time)(nil); ; {
		select {
		case <-ended:
			return run, err
		case <-rested:
			cue = f.cue
		case <-cue:
			f.publish(t.translate(f.take()), false, nil)
			s.followMu.Lock()
			cue, rested = nil, time.After(min(time.Duration(f.readers)*pacePerReader, maxPace))
			s.followMu.Unlock()
		}
	}
}

func (f *follower) take() (activity []agent.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	activity, f.pending = f.pending, nil
	return activity
}

func (f *follower) hold(event api.RunEvent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	shared := &Event{RunEvent: event}
	f.events, f.held = append(f.events, shared), f.held+shared.size()
	for f.held > maxHeldBytes && len(f.events) > 1 {
		f.events, f.held, f.dropped = f.events[1:], f.held-f.events[0].size(), true
	}
}

func (f *follower) publish(events []api.RunEvent, done bool, err error) {
	for _, event := range events {
		f.hold(event)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.begun, f.done, f.err = true, done, err
	close(f.changed)
	f.changed = make(chan struct{})
}
