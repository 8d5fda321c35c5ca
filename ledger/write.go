package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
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
		l.spill.keep(l.backlog)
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

// dayFile is the day file being appended to.
type dayFile struct {
	*os.File
	day  day
	info fs.FileInfo
	torn bool // it does not end in a newline
}

func (l *Ledger) append(ln *line) error {
	if ln.text == nil {
		if err := ln.encode(); err != nil {
			return err
		}
	}
	d := dayOf(ln.At)
	f, err := l.dayFile(d)
	if err != nil {
		return err
	}
	size := l.index.Days[d].Size
	at, text := place{d, size, uint16(len(ln.text))}, ln.text
	if f.torn {
		at.offset, text = size+1, slices.Concat([]byte{'\n'}, text)
	}
	if n, err := f.Write(text); err != nil {
		if n > 0 {
			_ = f.Truncate(size) // if this fails too, the retry notices and starts on a fresh line
		}
		l.index.cover(d, size, 0)
		return err
	}
	f.torn, l.dirty[f.Name()] = false, true
	l.index.cover(d, size+int64(len(text)), 0)
	l.index.add(ln, at)
	return nil
}

// dayFile returns the file for d, having checked that nobody moved or changed it behind the index's back.
func (l *Ledger) dayFile(d day) (*dayFile, error) {
	size := l.index.Days[d].Size
	if l.file != nil && l.file.day == d {
		if info, err := os.Stat(l.file.Name()); err == nil && os.SameFile(info, l.file.info) && info.Size() == size {
			return l.file, nil
		}
		return nil, errStale
	}
	l.closeFile()
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(d.path(l.dir), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	last := []byte{'\n'}
	switch {
	case err != nil:
	case info.Size() != size:
		err = errStale
	case size > 0:
		_, err = f.ReadAt(last, size-1)
	default:
		l.dirty[l.dir], l.dirty[filepath.Dir(l.dir)] = true, true // the new names must be durable too
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	l.file = &dayFile{File: f, day: d, info: info, torn: last[0] != '\n'}
	return l.file, nil
}

func (l *Ledger) closeFile() {
	if l.file != nil {
		l.file.Close() // syncing goes by path, and reports what this could
		l.file = nil
	}
}

func (l *Ledger) fail(err error) error {
	l.trouble.Failures++
	l.trouble.LastError, l.trouble.LastAt = err.Error(), l.now().Truncate(time.Second)
	return err
}

// Trouble is nil unless a write or sync has failed since Open.
func (l *Ledger) Trouble() *Trouble {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trouble.LastError == "" && l.trouble.Refused == 0 {
		return nil
	}
	t := l.trouble
	t.Unrecorded, t.Gaps = len(l.backlog), slices.Clone(t.Gaps)
	return &t
}

// Refuse counts, for Trouble, a start that was turned down because it could not be recorded.
func (l *Ledger) Refuse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trouble.Refused++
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

func (t *Trouble) addGap(run runKey) {
	for i, gap := range t.Gaps {
		if gap.Harness == run.harness {
			t.Gaps[i].FirstMissing, t.Gaps[i].LastMissing = min(gap.FirstMissing, run.id), max(gap.LastMissing, run.id)
			return
		}
	}
	t.Gaps = append(t.Gaps, Gap{run.harness, run.id, run.id})
}
