package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// ErrNotFound means that a run never existed, or that its record was pruned.
var ErrNotFound = errors.New("no such run")

// Query selects runs. A zero field selects everything.
type Query struct {
	Harnesses []string
	Since     time.Time // started at or after
	Until     time.Time // started before
	Outcomes  []Outcome
	Triggers  []Trigger
	Limit     int
	BeforeSeq int64 // the Seq of the last run of the previous page

	// Skim, if not nil, can turn a run down before its line is parsed, which is most of a scan's cost.
	// It is asked only about the runs whose Gist the index has, in no order.
	Skim func(harness string, id int64, words string) (wanted bool)
}

// Query returns the matching runs, newest first.
func (l *Ledger) Query(q Query) ([]Run, error) {
	runs := []Run{}
	err := l.Scan(q, func(run Run) bool {
		runs = append(runs, run)
		return true
	})
	return runs, err
}

// Scan gives the matching runs to yield, newest first, until it returns false.
// It holds no lock meanwhile, and does not see what is written after it began.
func (l *Ledger) Scan(q Query, yield func(Run) bool) error {
	count := 0
	return l.withView(q.Harnesses, func(v *view) error {
		return v.runs(newFilter(q), func(run Run) bool {
			count++
			q.BeforeSeq = run.Seq // where to resume after a rebuild
			return yield(run) && count != q.Limit
		})
	})
}

// Gists is Scan for sums, and many times quicker. A gist is valid only during the call.
func (l *Ledger) Gists(q Query, yield func(*Gist) bool) error {
	count := 0
	return l.withView(q.Harnesses, func(v *view) error {
		return v.gists(newFilter(q), func(seq int64, g *Gist) bool {
			count++
			q.BeforeSeq = seq
			return yield(g) && count != q.Limit
		})
	})
}

// Get returns one run, or ErrNotFound.
func (l *Ledger) Get(name string, id int64) (Run, error) {
	l.mu.Lock()
	run, settled, err := l.index.recall(runKey{name, id})
	l.mu.Unlock()
	if settled {
		return run, err
	}
	err = l.withView([]string{name}, func(v *view) (err error) {
		run, err = v.get(id)
		return err
	})
	return run, err
}

// withView calls read, and again on a better index if that one proves stale.
func (l *Ledger) withView(names []string, read func(*view) error) error {
	const tries = 3
	for try := 1; ; try++ {
		l.mu.Lock()
		v, epoch := l.index.view(names), l.epoch
		for _, ln := range slices.Backward(l.backlog) {
			if allows(names, ln.Harness) {
				v.unwritten = append(v.unwritten, ln.Run)
			}
		}
		l.mu.Unlock()
		err := read(v)
		if !errors.Is(err, errStale) || try == tries {
			return err
		}
		l.mu.Lock()
		if err = nil; epoch == l.epoch {
			err = l.rebuild()
		}
		l.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

// OpenRuns returns the runs that have not ended, oldest first.
func (l *Ledger) OpenRuns() []Run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.openRuns()
}

func (x *index) openRuns() []Run {
	runs := make([]Run, 0, len(x.open))
	for _, run := range x.open {
		runs = append(runs, run.clone())
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.Seq, b.Seq) })
	return runs
}

// Summary is a harness's standing. On-demand runs count only toward LastID.
type Summary struct {
	LastID              int64 // 0 if the ledger has never heard of it
	Last                *Run  // the newest finished run, skips and misses included
	ConsecutiveFailures int   // failure verdicts since the last success
}

// Summary answers from memory, after one small read for each harness.
func (l *Ledger) Summary(name string) Summary {
	l.mu.Lock()
	h := l.index.Harnesses[name]
	if h == nil {
		l.mu.Unlock()
		return Summary{}
	}
	s, finished := Summary{LastID: h.LastID, ConsecutiveFailures: h.Failures}, h.Finished
	l.mu.Unlock()
	if last, err := l.Get(name, finished); err == nil {
		s.Last = &last
		l.mu.Lock()
		if h.Finished == finished && h.last == nil {
			h.last = new(last.clone())
		}
		l.mu.Unlock()
	}
	return s
}

// Await returns the run once it has ended. It also waits for a run that has yet to begin.
func (l *Ledger) Await(ctx context.Context, name string, id int64) (Run, error) {
	for {
		changed := l.Changed()
		l.mu.Lock()
		h := l.index.Harnesses[name]
		future := h == nil || id > h.LastID
		l.mu.Unlock()
		if !future {
			if run, err := l.Get(name, id); err != nil || !run.Open() {
				return run, err
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return Run{}, ctx.Err()
		}
	}
}

// Changed returns a channel that is closed when any run next begins, changes or ends.
func (l *Ledger) Changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}
