package suite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"harness/internal/api"
	"harness/internal/runner"
	"harness/ledger"
)

// Outcome is outcome.json: how one `suite run` ended.
type Outcome struct {
	SchemaVersion     int             `json:"schema_version,omitempty"`
	Output            string          `json:"output"`
	Result            string          `json:"result"`
	ExitCode          int             `json:"exit_code"`
	Interrupted       bool            `json:"interrupted"`
	Started           time.Time       `json:"started"`
	Ended             time.Time       `json:"ended"`
	Tasks             []string        `json:"tasks"`
	Seeds             []int64         `json:"seeds"`
	RequestedEpisodes int             `json:"requested_episodes"`
	FinishedEpisodes  int             `json:"finished_episodes"`
	Succeeded         int             `json:"succeeded"`
	Counts            Counts          `json:"counts"`
	Episodes          []Episode       `json:"episodes"` // those that did not complete
	WorkerFailures    []WorkerFailure `json:"worker_failures"`
	Budget            Spending        `json:"budget"`
	CostUSD           float64         `json:"cost_usd"`
}

// WorkerFailure is why a run stopped starting episodes.
type WorkerFailure struct {
	Slot   int    `json:"slot"`
	Task   string `json:"task"`
	Stage  string `json:"stage"`
	Reason string `json:"reason"`
}

// Spending is one run's, against its cap.
type Spending struct {
	MaxTotalCostUSD *float64 `json:"max_total_cost_usd"`
	SpentUSD        float64  `json:"spent_usd"`
	RunsWithoutCost int      `json:"runs_without_cost"`
	Reached         bool     `json:"reached"`
	Skipped         []Pair   `json:"skipped"`
}

// Progress is how far a run has come.
type Progress struct {
	Total, Finished, Succeeded int
	SpentUSD                   float64
	Latest                     *Episode // the one that just ended, if any
}

// busyPause is how often an episode that another process holds is looked at.
const busyPause = 200 * time.Millisecond

type run struct {
	*Plan
	daemon runner.Daemon
	self   Process
	show   func(Progress)

	mu       sync.Mutex // guards what follows, and orders the calls of show
	queue    []queued
	progress Progress
	spending Spending
	failures []WorkerFailure
}

type queued struct {
	Pair
	rerun bool // it had ended in an error when this run began
	busy  bool // another process held it when it was last looked at
}

// Run plays every episode that has not ended, and writes outcome.json. When ctx is done, those under way are cancelled.
func (p *Plan) Run(ctx context.Context, daemon runner.Daemon, show func(Progress)) (Outcome, error) {
	r := &run{Plan: p, daemon: daemon, self: thisProcess(), show: show, failures: []WorkerFailure{}}
	r.spending = Spending{MaxTotalCostUSD: p.CostCap(), Skipped: []Pair{}}
	if err := r.join(); err != nil {
		return Outcome{}, err
	}
	r.fillQueue()
	var workers sync.WaitGroup
	for slot := range p.Request.Invocation.Workers {
		workers.Go(func() { r.work(ctx, slot) })
	}
	workers.Wait()
	outcome := r.outcome(ctx.Err() != nil)
	return outcome, locked(p.Output, func() error {
		return errors.Join(writeJSON(filepath.Join(p.Output, outcomeFile), outcome), setRunning(p.Output, r.self, false))
	})
}

func (r *run) join() error {
	if err := os.MkdirAll(r.Output, 0o700); err != nil {
		return err
	}
	return locked(r.Output, func() error {
		if err := r.merge(); err != nil { // again, for another process may have come since
			return err
		}
		if err := writeJSON(filepath.Join(r.Output, recordFile), r.Merged); err != nil {
			return err
		}
		return setRunning(r.Output, r.self, true)
	})
}

// fillQueue puts first the episodes whose runs may still be live, so that they take up their workers.
func (r *run) fillQueue() {
	var begun, fresh []queued
	r.progress.Total = len(r.Request.Episodes)
	for _, e := range readEpisodes(r.Output, r.Request.Episodes) {
		switch {
		case e.State == Incomplete:
			begun = append(begun, queued{Pair: e.Pair})
		case r.pending(e):
			fresh = append(fresh, queued{Pair: e.Pair, rerun: e.State == Errored})
		default:
			r.progress.count(e)
		}
	}
	r.queue = slices.Concat(begun, fresh)
	r.show(r.progress)
}

func (p *Progress) count(e Episode) {
	if p.Finished++; e.succeeded() {
		p.Succeeded++
	}
}

func (r *run) next() (item queued, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) == 0 || len(r.failures) > 0 {
		return item, false
	}
	item, r.queue = r.queue[0], r.queue[1:]
	return item, true
}

func (r *run) work(ctx context.Context, slot int) {
	for item, ok := r.next(); ok && ctx.Err() == nil; item, ok = r.next() {
		if item.busy {
			time.Sleep(busyPause)
		}
		e, err := r.play(ctx, item)
		r.mu.Lock()
		if errors.Is(err, runner.ErrBusy) {
			r.queue = append(r.queue, queued{Pair: item.Pair, busy: true})
		} else if err != nil && ctx.Err() == nil {
			r.failures = append(r.failures, WorkerFailure{Slot: slot, Task: item.Task, Stage: "episode", Reason: err.Error()})
		}
		if e.State == Completed || e.State == Errored {
			r.progress.count(e)
			r.progress.SpentUSD, r.progress.Latest = r.spending.SpentUSD, &e
			r.show(r.progress)
		}
		r.mu.Unlock()
	}
}

func (r *run) play(ctx context.Context, item queued) (Episode, error) {
	dir := episodeDir(r.Output, item.Pair)
	if _, err := os.Stat(dir); err != nil && !r.mayStart(item.Pair) {
		return Episode{}, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Episode{}, err
	}
	journal, lines, err := runner.OpenJournal[progress](filepath.Join(dir, episodeFile))
	if err != nil {
		return Episode{}, err
	}
	defer journal.Close()
	e := &episode{run: r, Pair: item.Pair, dir: dir, journal: journal}
	if len(lines) > 0 {
		e.progress = lines[len(lines)-1]
	}
	if item.rerun && e.Status == statusError {
		e.progress = progress{}
	}
	err = e.play(ctx)
	return e.describe(item.Pair, dir), err
}

// mayStart notes an episode that the cap holds back.
func (r *run) mayStart(pair Pair) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spending.Reached {
		r.spending.Skipped = append(r.spending.Skipped, pair)
	}
	return !r.spending.Reached
}

func (r *run) spend(ended api.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	usd, known := ended.KnownCost()
	if !known && (ended.Outcome == ledger.Success || ended.ModelCalls > 0) {
		r.spending.RunsWithoutCost++
	}
	r.spending.SpentUSD = sumUSD(r.spending.SpentUSD, usd)
	r.spending.Reached = r.spending.MaxTotalCostUSD != nil && r.spending.SpentUSD >= *r.spending.MaxTotalCostUSD
}

func (r *run) outcome(interrupted bool) Outcome {
	o := Outcome{
		SchemaVersion: outcomeVersion, Output: r.Output, Interrupted: interrupted, Started: r.self.Started, Ended: now(),
		Tasks: r.Request.Tasks, Seeds: r.Request.Seeds, RequestedEpisodes: len(r.Request.Episodes),
		Episodes: []Episode{}, WorkerFailures: r.failures, Budget: r.spending, CostUSD: r.spending.SpentUSD,
	}
	for _, e := range readEpisodes(r.Output, r.Request.Episodes) {
		if o.Counts.add(e.State); e.State != Completed {
			o.Episodes = append(o.Episodes, e)
		} else if e.succeeded() {
			o.Succeeded++
		}
	}
	switch o.FinishedEpisodes = o.Counts.Completed + o.Counts.Error; {
	case interrupted:
		o.Result, o.ExitCode = "interrupted", 130
	case len(o.Budget.Skipped) > 0:
		o.Result, o.ExitCode = "budget_exhausted", 5
	case o.FinishedEpisodes < o.RequestedEpisodes:
		o.Result, o.ExitCode = "incomplete", 4
	case o.Counts.Error > 0:
		o.Result, o.ExitCode = "errors", 3
	default:
		o.Result = "complete"
	}
	return o
}
