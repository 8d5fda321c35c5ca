package ondemand

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/durable"
	"harness/internal/problem"
	"harness/internal/redact"
	"harness/ledger"
)

// MaxQueued bounds the submitted requests that wait for a place under max_concurrent.
const MaxQueued = 1000

// Ticket is a submitted request, queued or admitted.
type Ticket struct {
	ID string
	Origin
	Run api.RunRef // its ID is zero while the request is queued

	// While it is queued.
	Prompt, Model string
	At            time.Time
	Admitted      <-chan struct{} // closed once it has a record, of whatever outcome
}

// Queued reports whether the request has no record yet.
func (t Ticket) Queued() bool { return t.Run.ID == 0 }

// waiter is a queued request. Its exported fields are its file, which a restart finds again.
type waiter struct {
	job
	At time.Time `json:"at"`

	prompt   string // masked
	withdraw context.CancelCauseFunc
	turn     chan struct{} // closed when no older request of its harness waits
	done     chan struct{}
}

var errWithdrawn = errors.New("it was cancelled while it waited for a place")

func (s *Service) queueDir() string { return filepath.Join(s.Layout.State, "api-queue") }

func (s *Service) queueFile(id string) string { return filepath.Join(s.queueDir(), id+".json") }

// Submit is Start for a caller that cannot wait: with no place free, the request is stored and queued.
// It must name its harness, and may continue only the newest run of a conversation.
func (s *Service) Submit(ctx context.Context, in api.RunRequest, origin Origin) (Ticket, error) {
	j := job{requestID(in.Key), stored{Request: in, Origin: &origin}}
	release, err := s.claim(ctx, "submit "+j.ID)
	if err != nil {
		return Ticket{}, err
	}
	defer release()
	if earlier, found, err := s.Ticket(j.ID); found || err != nil {
		return earlier, err
	}
	if j.Request, err = s.recall(in); err != nil {
		return Ticket{}, err
	}
	if in.Continue != nil && in.Continue.ID == 0 {
		return Ticket{}, problem.New(api.CodeStillRunning, "the run to continue is still queued")
	}
	if in.Continue != nil && s.continued(*in.Continue) {
		return Ticket{}, problem.New(api.CodeContinued, "that run has been continued already; go on from the newest of its conversation")
	}
	s.mu.Lock()
	behindOthers := s.firstWaiting(j.Request.Harness) != nil
	s.mu.Unlock()
	if !behindOthers {
		if started, err := s.start(ctx, j, false); !problem.Is(err, api.CodeBusy) {
			return Ticket{ID: j.ID, Origin: origin, Run: api.RefOf(started.Run)}, err
		}
	} else if _, err := s.demandOf(j); err != nil {
		return Ticket{}, err
	}
	return s.enqueue(&waiter{job: j, At: time.Now()})
}

func (s *Service) continued(ref api.RunRef) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, continued := s.index.next[ref]
	return continued || slices.ContainsFunc(s.queue, func(w *waiter) bool { return w.Request.Continue != nil && *w.Request.Continue == ref })
}

func (s *Service) firstWaiting(harness string) *waiter {
	if at := slices.IndexFunc(s.queue, func(w *waiter) bool { return w.Request.Harness == harness }); at >= 0 {
		return s.queue[at]
	}
	return nil
}

func (s *Service) enqueue(w *waiter) (Ticket, error) {
	s.mu.Lock()
	full := len(s.queue) >= MaxQueued
	s.mu.Unlock()
	if full {
		return Ticket{}, problem.Newf(api.CodeBusy, "%d runs are queued already", MaxQueued)
	}
	w.Version, w.Request.Key = storedVersion, ""
	data, err := json.Marshal(w)
	if err = cmp.Or(err, os.MkdirAll(s.queueDir(), 0o700)); err == nil {
		err = durable.WriteFile(s.queueFile(w.ID), data)
	}
	if err != nil {
		return Ticket{}, problem.Newf(api.CodeLedgerUnavailable, "cannot store the request: %v", err)
	}
	s.await(w)
	return w.ticket(), nil
}

// Resume takes up the requests that the last daemon left queued. After stop they stay for the next.
func (s *Service) Resume() (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	s.serving = ctx
	files, _ := os.ReadDir(s.queueDir()) // there is none until a request has had to wait
	var waiters []*waiter
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		w := &waiter{}
		data, err := os.ReadFile(filepath.Join(s.queueDir(), file.Name()))
		if err = cmp.Or(err, json.Unmarshal(data, w)); err != nil || w.Origin == nil || w.Version != storedVersion {
			s.Log.Warn("cannot read a queued request", "file", file.Name(), "version", w.Version, "error", err)
			continue
		}
		waiters = append(waiters, w)
	}
	slices.SortFunc(waiters, func(a, b *waiter) int { return a.At.Compare(b.At) })
	for _, w := range waiters {
		s.await(w)
	}
	return func() error {
		cancel()
		s.waiting.Wait()
		return nil
	}
}

// await puts w at the end of the queue, and sees it through to a record.
func (s *Service) await(w *waiter) {
	var ctx context.Context
	ctx, w.withdraw = context.WithCancelCause(s.serving)
	w.turn, w.done, w.prompt = make(chan struct{}), make(chan struct{}), redact.String(w.Request.Text)
	if def, err := s.Fleet.Definition(w.Request.Harness); err == nil {
		w.prompt = shown(w.Request.Text, def, nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.firstWaiting(w.Request.Harness) == nil {
		close(w.turn)
	}
	s.queue = append(s.queue, w)
	s.waiting.Go(func() {
		defer w.withdraw(nil)
		if err := s.admit(ctx, w); problem.Is(err, api.CodeDaemonLost) || errors.Is(err, context.Canceled) {
			return
		} else if err != nil {
			s.Log.Error("cannot record a queued run", "harness", w.Request.Harness, "error", err)
		}
		s.dequeue(w)
	})
}

// admit gives w a record: of its run, or of why it has none.
func (s *Service) admit(ctx context.Context, w *waiter) (err error) {
	select {
	case <-w.turn:
		_, err = s.start(ctx, w.job, true)
	case <-ctx.Done():
		err = ctx.Err()
	}
	outcome, reason := ledger.Cancelled, ledger.ReasonOperator
	switch {
	case err == nil:
		return s.Ledger.Sync()
	case errors.Is(context.Cause(ctx), errWithdrawn):
		err = errWithdrawn
	case ctx.Err() != nil || problem.Is(err, api.CodeDaemonLost):
		return err
	default:
		outcome, reason = ledger.Skipped, problem.From(err).Code
	}
	if t, _, err := s.Ticket(w.ID); err != nil || !t.Queued() { // the last daemon may have admitted it, and died
		return err
	}
	def := &config.Harness{Name: w.Request.Harness}
	if known, err := s.Fleet.Definition(def.Name); err == nil {
		*def = *known
	}
	_, err = s.Fleet.Decline(s.recording(w.job, def), outcome, reason, err.Error())
	return cmp.Or(err, s.Ledger.Sync())
}

func (s *Service) dequeue(w *waiter) {
	if err := os.Remove(s.queueFile(w.ID)); err != nil {
		s.Log.Warn("cannot remove a queued request", "error", err) // the next daemon finds its record
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	wasFirst := s.firstWaiting(w.Request.Harness) == w
	s.queue = slices.DeleteFunc(s.queue, func(other *waiter) bool { return other == w })
	if next := s.firstWaiting(w.Request.Harness); wasFirst && next != nil {
		close(next.turn)
	}
	close(w.done)
}

func (w *waiter) ticket() Ticket {
	return Ticket{
		ID: w.ID, Origin: *w.Origin, Run: api.RunRef{Name: w.Request.Harness},
		Prompt: w.prompt, Model: w.Request.Model, At: w.At, Admitted: w.done,
	}
}

func (e *entry) ticket() Ticket { return Ticket{ID: e.id, Origin: *e.origin, Run: e.ref} }

func (s *Service) waiter(id string) *waiter {
	if at := slices.IndexFunc(s.queue, func(w *waiter) bool { return w.ID == id }); at >= 0 {
		return s.queue[at]
	}
	return nil
}

// Ticket finds a submitted request, for as long as its run has its files.
func (s *Service) Ticket(id string) (_ Ticket, found bool, err error) {
	if err := s.load(); err != nil {
		return Ticket{}, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.index.byID[id]; e != nil && e.origin != nil {
		return e.ticket(), true, nil
	}
	if w := s.waiter(id); w != nil {
		return w.ticket(), true, nil
	}
	return Ticket{}, false, nil
}

// Tickets lists a tenant's requests, newest first.
func (s *Service) Tickets(tenant string) (tickets []Ticket, err error) {
	if err := s.load(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range slices.Backward(s.queue) {
		if w.Origin.Tenant == tenant && s.index.byID[w.ID] == nil {
			tickets = append(tickets, w.ticket())
		}
	}
	var entries []*entry
	for _, e := range s.index.byID {
		if e.origin != nil && e.origin.Tenant == tenant {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(b.seq, a.seq) })
	for _, e := range entries {
		tickets = append(tickets, e.ticket())
	}
	return tickets, nil
}

// Withdraw cancels a submitted request, queued or running. It does not wait for a process to end.
func (s *Service) Withdraw(ctx context.Context, id string) error {
	s.mu.Lock()
	w := s.waiter(id)
	s.mu.Unlock()
	if w != nil {
		w.withdraw(errWithdrawn)
		select {
		case <-w.done:
		case <-ctx.Done():
			return fmt.Errorf("cancel a queued run: %w", ctx.Err())
		}
	}
	ticket, found, err := s.Ticket(id)
	if found {
		s.Fleet.Cancel(ctx, ticket.Run.Name, ticket.Run.ID)
	}
	return err
}
