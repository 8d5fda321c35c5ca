package trigger

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"harness/internal/api"
)

// The states of a source.
const (
	StateListening  = "listening"
	StateNoListener = "no_listener"
	StateConnecting = "connecting"
	StateConnected  = "connected"
	StateBackoff    = "backoff"
	StateError      = "error"
	StateDisabled   = "disabled"
	StateUnbound    = "unbound"
)

// outcome names one of a source's counters.
type outcome string

const (
	outcomeFired        outcome = "fired"
	outcomeIgnored      outcome = "ignored"
	outcomeDuplicate    outcome = "duplicate"
	outcomeUnauthorized outcome = "unauthorized"
	outcomeTooLarge     outcome = "too_large"
	outcomeRateLimited  outcome = "rate_limited"
	outcomeInvalid      outcome = "invalid"
	outcomeError        outcome = "error" // could not be stored
	outcomeEnqueued     outcome = "enqueued"
	outcomeSucceeded    outcome = "succeeded"
	outcomeRetried      outcome = "retried"
	outcomeReturned     outcome = "returned"
	outcomeDeadLettered outcome = "dead_lettered"
)

func zeroCounters(kind Kind) map[string]int64 {
	outcomes := []outcome{outcomeFired, outcomeIgnored, outcomeDuplicate, outcomeUnauthorized, outcomeTooLarge, outcomeRateLimited, outcomeInvalid}
	if kind == KindQueue {
		outcomes = []outcome{outcomeFired, outcomeEnqueued, outcomeDuplicate, outcomeSucceeded, outcomeRetried, outcomeReturned, outcomeDeadLettered}
	}
	counters := map[string]int64{string(outcomeError): 0}
	for _, o := range outcomes {
		counters[string(o)] = 0
	}
	return counters
}

// source is what one name keeps across reloads: its state, its counters and its worker.
type source struct {
	owner    *Sources
	name     string
	refusals rate.Sometimes // a flood must not fill the log

	// Guarded by owner.mu.
	hook     *webhook // nil unless it is served
	limiter  *rate.Limiter
	queue    *queue // nil unless it is enabled
	settings string // what the worker was started with; holds secrets
	stop     context.CancelFunc
	stopped  <-chan struct{}

	mu            sync.Mutex // taken after owner.mu
	info          api.Source
	everConnected bool
	lostAt        time.Time // when a connection broke by itself
}

func (s *source) snapshot() api.Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := s.info
	info.Counters = maps.Clone(info.Counters)
	return info
}

// setState needs s.mu.
func (s *source) setState(state, cause string) {
	if s.info.State == state && s.info.Error == cause {
		return
	}
	now := time.Now()
	if s.info.State != state {
		s.info.Since = now
	}
	s.info.State, s.info.Error = state, cause
	if state != StateConnecting && state != StateBackoff && state != StateError {
		s.info.DownSince, s.lostAt = time.Time{}, time.Time{}
	} else if s.info.DownSince.IsZero() {
		s.info.DownSince = now
	}
	info := s.info
	info.Counters = maps.Clone(info.Counters)
	s.owner.changes.push(info)
}

// connected and lost are ignored from a worker that has been told to stop.
func (s *source) connected(ctx context.Context) (first bool, outage time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return false, 0
	}
	first, s.everConnected = !s.everConnected, true
	if !s.lostAt.IsZero() {
		outage = time.Since(s.lostAt)
		if !first {
			s.info.Reconnects++
		}
	}
	s.setState(StateConnected, "")
	return first, outage
}

func (s *source) lost(ctx context.Context, state, cause string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if s.lostAt.IsZero() {
		s.lostAt = time.Now()
	}
	s.setState(state, cause)
}

func (s *source) count(o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.info.Counters[string(o)]++
	if o == outcomeFired {
		s.info.LastEvent = time.Now()
	}
}

func (s *source) refuse(o outcome, why string) {
	s.count(o)
	s.refusals.Do(func() { s.owner.log.Warn("event refused", "source", s.name, "outcome", o, "why", why) })
}

func (s *source) fire(ctx context.Context, e *Event) (firings []api.Firing, err error) {
	if _, err = e.Encode(); err == nil {
		firings, err = s.owner.sink.Fire(ctx, e)
	}
	switch {
	case err == nil:
		s.count(outcomeFired)
	case !errors.Is(err, ErrDuplicate):
		s.refuse(outcomeError, err.Error())
	}
	return firings, err
}

// changeFeed delivers changes in order, from a goroutine that holds no lock.
type changeFeed struct {
	deliver func(api.Source)
	running sync.WaitGroup

	mu      sync.Mutex
	waiting []api.Source // the first is being delivered
}

func (f *changeFeed) push(change api.Source) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiting = append(f.waiting, change); len(f.waiting) > 1 {
		return
	}
	f.running.Go(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		for ; len(f.waiting) > 0; f.waiting = f.waiting[1:] {
			next := f.waiting[0]
			f.mu.Unlock()
			f.deliver(next)
			f.mu.Lock()
		}
	})
}
