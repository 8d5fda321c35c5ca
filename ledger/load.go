package ledger

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
)

// load builds the index of dir, from the checkpoint on if that may be trusted.
// A writer spills entries to disk as it goes; a reader keeps those it had to make in memory.
func load(dir string, writable, trust bool) (*index, error) {
	saved := readCheckpoint(dir)
	files, err := listDays(dir)
	if err != nil {
		return nil, err
	}
	x := saved
	err = errStale
	if trust && saved != nil && saved.matches(files) {
		err = x.catchUp(files, writable, true)
	}
	if errors.Is(err, errStale) {
		x = newIndex(dir)
		err = x.catchUp(files, writable, false)
	}
	if err != nil {
		return nil, err
	}
	if saved != nil {
		x.raise(saved.marks())
	}
	floor, err := readMarks(dir)
	if err != nil && writable {
		return nil, err
	}
	x.raise(floor)
	return x, nil
}

// catchUp indexes the lines that x does not cover yet. It merges the files by
// seq, because a clock that steps back puts later lines in an earlier day.
func (x *index) catchUp(files map[day]fs.FileInfo, writable, resumed bool) error {
	var queue []*dayReader // by the seq of the next line, highest first
	defer func() {
		for _, r := range queue {
			r.close()
		}
	}()
	enqueue := func(r *dayReader) {
		at, _ := slices.BinarySearchFunc(queue, r, func(a, b *dayReader) int {
			return cmp.Or(cmp.Compare(b.line.Seq, a.line.Seq), cmp.Compare(b.day, a.day))
		})
		queue = slices.Insert(queue, at, r)
	}
	for d, info := range files {
		if e, known := x.Days[d]; known && e.Size == info.Size() {
			continue
		}
		r := &dayReader{path: d.path(x.Entries.dir), day: d, offset: x.Days[d].Size, size: info.Size()}
		err := r.next()
		r.close() // years of day files must not all be open at once
		if err != nil {
			return err
		}
		enqueue(r)
	}

	var losses losses
	for len(queue) > 0 {
		r := queue[len(queue)-1]
		x.cover(r.day, r.offset)
		if !r.done {
			if resumed && r.line.Seq <= x.IndexedSeq {
				return errStale // older lines were put back
			}
			if err := x.absorb(r); err != nil {
				return err
			}
		}
		losses.seq, losses.runs = max(losses.seq, r.lost.seq), append(losses.runs, r.lost.runs...)
		if r.done {
			r.close()
			queue = queue[:len(queue)-1]
			continue
		}
		if err := r.next(); err != nil {
			return err
		}
		if len(queue) > 1 && r.line.Seq > queue[len(queue)-2].line.Seq {
			queue = queue[:len(queue)-1]
			enqueue(r)
		}
		// If the disk is full the entries just stay in memory.
		if writable && len(x.Entries.tail) > 0 && len(x.Entries.tail)%spillEntries == 0 && x.Entries.store() == nil {
			x.Entries.release(x.Entries.len())
		}
	}
	losses.charge(x)
	return nil
}

const spillEntries = 1 << 14

// absorb indexes the reader's line.
func (x *index) absorb(r *dayReader) error {
	ln := &r.line
	seq := max(ln.Seq, x.IndexedSeq)
	if ln.whole() {
		ln.Run.Seq = min(ln.FirstSeq, seq)
	} else {
		earlier, err := x.find(ln.key())
		switch {
		case err == nil:
			*ln = line{Run: earlier}
			if err := ln.decode(r.text); err != nil {
				return err
			}
		case errors.Is(err, ErrNotFound):
			ln.Run.Seq = seq
		default:
			return err
		}
	}
	x.note(ln)
	x.add(ln, r.place)
	return nil
}

// find returns a copy of a run that is indexed.
func (x *index) find(key runKey) (Run, error) {
	if run, settled, err := x.recall(key); settled {
		return run, err
	}
	return x.view([]string{key.harness}).get(key.id)
}

// recall answers from memory, if it can.
func (x *index) recall(key runKey) (run Run, settled bool, err error) {
	if run, ok := x.open[key]; ok {
		return run.clone(), true, nil
	}
	switch h := x.Harnesses[key.harness]; {
	case h == nil || key.id < 1 || key.id > h.LastID:
		return Run{}, true, ErrNotFound
	case h.last != nil && h.last.ID == key.id:
		return h.last.clone(), true, nil
	}
	return Run{}, false, nil
}

// losses is what broken lines used up.
type losses struct {
	seq  int64
	runs []runKey
}

func (l losses) charge(x *index) {
	x.Seq = max(x.Seq, l.seq)
	for _, run := range l.runs {
		x.reserve(run.harness, run.id)
	}
}
