// Package runnertest has a daemon in memory, for the tests that visit every point at which a client can die.
package runnertest

import (
	"context"
	"errors"
	"sync"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/ledger"
)

// ErrKilled is what every call gives once the client counts as dead.
var ErrKilled = errors.New("killed")

// Daemon ends each run at once, with what Play says.
type Daemon struct {
	Play   func(api.RunRequest) api.RunResult
	Events []api.RunEvent // of every run

	mu       sync.Mutex
	requests []api.RunRequest
	results  []api.RunResult
	mortal   bool
	lives    int
}

// Ended is a result with an outcome.
func Ended(outcome ledger.Outcome) api.RunResult {
	return api.RunResult{Run: api.Run{Outcome: outcome}}
}

// KillAfter loses the reply to every start and wait after the next n. A negative n loses none.
func (d *Daemon) KillAfter(n int) { d.mortal, d.lives = n >= 0, n }

// Requests lists the runs that were really started.
func (d *Daemon) Requests() []api.RunRequest { return d.requests }

func (d *Daemon) reply() error {
	if d.lives--; d.mortal && d.lives < 0 {
		return ErrKilled
	}
	return nil
}

// Preview accepts every request.
func (d *Daemon) Preview(_ context.Context, request api.RunRequest) (api.RunPreview, error) {
	return api.RunPreview{Kind: "claude-code", Model: request.Model, Sandbox: request.Sandbox != nil}, nil
}

// Start plays a request, unless its key is known.
func (d *Daemon) Start(_ context.Context, request api.RunRequest) (api.StartedRun, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, earlier := range d.requests {
		if earlier.Key == request.Key {
			return api.StartedRun{Run: d.results[i].Run, Existing: true}, d.reply()
		}
	}
	if request.Text == "" && request.Argv == nil {
		return api.StartedRun{}, problem.New(api.CodeBadRequest, "nothing to run")
	}
	result := d.Play(request)
	result.Run.Harness, result.Run.ID, result.Run.EndedAt = "fake", int64(len(d.results)+1), time.Now()
	d.requests, d.results = append(d.requests, request), append(d.results, result)
	return api.StartedRun{Run: result.Run}, d.reply()
}

// Follow gives Events.
func (d *Daemon) Follow(_ context.Context, _ api.RunRef, each func(api.RunEvent) error) error {
	for _, event := range d.Events {
		if err := each(event); err != nil {
			return err
		}
	}
	return nil
}

// Await gives what Play said.
func (d *Daemon) Await(_ context.Context, run api.RunRef) (api.RunResult, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.results[run.ID-1], d.reply()
}

// Cancel turns a run into a cancelled one.
func (d *Daemon) Cancel(_ context.Context, run api.RunRef) (api.RunResult, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.results[run.ID-1].Run.Outcome = ledger.Cancelled
	return d.results[run.ID-1], nil
}
