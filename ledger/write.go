package ledger

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// maxBacklog bounds the lines that wait in memory for the disk to take them.
const maxBacklog = 20_000

// Begin records the start of a run, and returns it with its ID and Seq.
//
// Like Decide, Update and End it writes one line at once and does not wait for
// the disk; call Sync for that. If the write fails the run is valid all the
// same: readers see it, and its line is retried in order.
func (l *Ledger) Begin(run Run) (Run, error) {
	run.Outcome = Running
	return l.create(opened, run)
}

// Decide records a firing that ran nothing, such as a skip or a miss.
func (l *Ledger) Decide(run Run) (Run, error) {
	if run.Outcome == "" || run.Open() {
		return run, errors.New("a decided run needs an outcome")
	}
	return l.create(decided, run)
}

// Update replaces a record, open or finished, with run. A zero field is cleared.
func (l *Ledger) Update(run Run) error { return l.amend(updated, run) }

// End replaces a record with run, which has its outcome. EndedAt defaults to
// now, unless the run was Interrupted, when its end may be unknown.
func (l *Ledger) End(run Run) error {
	if run.Outcome == "" || run.Open() {
		return fmt.Errorf("run %s:%d cannot end without an outcome", run.Harness, run.ID)
	}
	return l.amend(closed, run)
}

func (l *Ledger) create(kind lineType, run Run) (Run, error) {
	if run.Harness == "" || !utf8.ValidString(run.Harness) {
		return run, fmt.Errorf("%q cannot name a harness in the ledger", run.Harness)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.writable {
		return run, ErrReadOnly
	}
	run.ID, run.Seq = l.index.lineage(run.Harness).LastID+1, 0
	ln := l.newLine(kind, run)
	if ln.StartedAt.IsZero() {
		ln.StartedAt = ln.At
	}
	err := l.write(ln)
	return ln.clone(), err
}

func (l *Ledger) amend(kind lineType, run Run) error {
	current, err := l.Get(run.Harness, run.ID)
	if errors.Is(err, ErrNotFound) && run.Seq > 0 && !run.Open() {
		current, err = run, nil // pruned; the new line is whole, so it brings the record back
	}
	if err != nil {
		return fmt.Errorf("record run %s:%d: %w", run.Harness, run.ID, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.writable {
		return ErrReadOnly
	}
	if run.Outcome == "" {
		run.Outcome = current.Outcome
	}
	if _, open := l.index.open[runKey{run.Harness, run.ID}]; !open && run.Open() {
		return fmt.Errorf("run %s:%d has ended, and cannot be running again", run.Harness, run.ID)
	}
	if run.Seq = current.Seq; run.StartedAt.IsZero() {
		run.StartedAt = current.StartedAt
	}
	ln := l.newLine(kind, run)
	if kind == closed && ln.EndedAt.IsZero() && ln.Outcome != Interrupted {
		ln.EndedAt = ln.At
	}
	if kind == closed && ln.DurationMS == 0 && !ln.EndedAt.IsZero() {
		ln.DurationMS = max(0, ln.EndedAt.Sub(ln.StartedAt).Milliseconds())
	}
	return l.write(ln)
}

// newLine makes the next line. A run with no Seq begins with it.
func (l *Ledger) newLine(kind lineType, run Run) *line {
	ln := &line{V: Version, Seq: l.index.Seq + 1, Type: kind, At: l.now(), Run: run}
	if ln.Run.Seq == 0 {
		ln.Run.Seq = ln.Seq
	}
	ln.FirstSeq = ln.Run.Seq
	return ln
}

func (l *Ledger) write(ln *line) error {
	if err := ln.encode(); err != nil {
		return fmt.Errorf("record run %s:%d: %w", ln.Harness, ln.ID, err)
	}
	l.enqueue(ln)
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
	err := l.flush()
	if err != nil {
		l.spill.keep(ln, l.backlog)
	}
	l.scheduleUpkeep()
	return err
}

// enqueue adds a line to the backlog. When that is full, it gives up the oldest.
func (l *Ledger) enqueue(ln *line) {
	l.index.note(ln)
	if len(l.backlog) >= maxBacklog {
		if lost := l.backlog[0]; lost.Type != updated && !lost.Open() {
			l.trouble.addGap(lost.key())
		}
		l.backlog[0], l.backlog = nil, l.backlog[1:]
	}
	l.backlog = append(l.backlog, ln)
}

// flush writes the backlog, up to the first line that fails.
func (l *Ledger) flush() error {
	rebuilt := false
	for len(l.backlog) > 0 {
		err := l.append(l.backlog[0])
		if errors.Is(err, errStale) && !rebuilt {
			if rebuilt, err = true, l.rebuild(); err == nil {
				continue
			}
		}
		if err != nil {
			return l.fail(fmt.Errorf("write the ledger: %w", err))
		}
		l.backlog[0], l.backlog = nil, l.backlog[1:]
	}
	l.spill.drop()
	return nil
}

// Writable retries the backlog, and returns why lines cannot be written now, or nil.
func (l *Ledger) Writable() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.writable {
		return ErrReadOnly
	}
	return l.flush()
}
