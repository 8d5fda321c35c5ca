package ledger

import (
	"cmp"
	"slices"
)

// denseChain is how close a harness's entries must lie for a digest to be cheaper than their lines.
const denseChain = 64

// candidate is a run met on the way back, whose first line has not been passed yet.
type candidate struct {
	first, id int64
	wanted    bool    // its newest entry passed the filter
	complete  bool    // its earlier lines add nothing
	lines     []place // newest first
	unwritten *Run
	digested  bool // gist stands in for its lines
	gist      Gist
}

// walk goes back through a view. A run's newest entry decides whether it is wanted, and it is given
// out once its first line has been passed, so memory grows only with how many runs overlap.
type walk struct {
	*view
	filter
	emit    func(*candidate) (more bool, err error)
	sieve   *sieve      // nil if the filter gains nothing from digests
	partial bool        // some line needs earlier ones, so none may be skipped
	waiting []candidate // ascending
}

// walk gives emit the runs that f may want, by descending seq.
func (v *view) walk(f filter, emit func(*candidate) (more bool, err error)) error {
	defer v.close()
	w := walk{view: v, filter: f, emit: emit}
	if f.gistsOnly || f.Skim != nil || !v.chained && len(f.Outcomes)+len(f.Triggers) > 0 {
		w.sieve = newSieve()
	}
	for i, run := range v.unwritten {
		if c, known := w.meet(run.Seq, run.ID); !known {
			c.wanted, c.complete, c.unwritten = true, true, &v.unwritten[i]
		}
	}
	var e entry
	floor := firstLive(v.days, v.entries.len())
	for n := w.before(v.entries.len()); n >= floor; n = w.before(n) {
		if err := v.entry(n, &e); err != nil {
			return err
		}
		if w.follow(n, &e); !v.live(e.day, n) {
			continue
		}
		if more, err := w.emitAfter(e.seq); !more {
			return err
		}
		if e.latest < f.sinceSecond {
			break
		}
		w.visit(n, &e)
	}
	_, err := w.emitAfter(0)
	return err
}

// before is the next entry to read after n, or -1.
func (w *walk) before(n int64) int64 {
	if w.chained {
		if len(w.heads) == 0 {
			return -1
		}
		n, w.heads = w.heads[len(w.heads)-1], w.heads[:len(w.heads)-1]
		return n
	}
	if n--; n < 0 || w.sieve == nil || w.partial {
		return n
	}
	w.sieve.enter(w.view, &w.filter, n)
	if n = w.sieve.skip(n); n >= 0 {
		w.sieve.enter(w.view, &w.filter, n) // a block's last entry is never skipped
	}
	return n
}

// follow queues the same harness's previous entry.
func (w *walk) follow(n int64, e *entry) {
	if !w.chained || e.back == 0 {
		return
	}
	at, _ := slices.BinarySearch(w.heads, n-int64(e.back))
	w.heads = slices.Insert(w.heads, at, n-int64(e.back))
	if w.sieve != nil && int(e.back) < denseChain*len(w.heads) {
		w.sieve.enter(w.view, &w.filter, n)
	}
}

func (w *walk) visit(n int64, e *entry) {
	if w.partial = w.partial || !e.whole; !w.wantsIdentity(e.first, e.id) {
		return
	}
	c, known := w.meet(e.first, e.id)
	if !known {
		row, judged := w.sieve.judged(n)
		if c.wanted = (row != nil || !judged) && w.wantsEntry(e); c.wanted && judged && w.gistsOnly {
			c.gist, c.digested, c.complete = w.sieve.gist(row), true, true
			c.wanted = w.wantsStart(c.gist.StartedAt)
		}
	}
	if c.wanted && !c.complete {
		c.lines, c.complete = append(c.lines, e.place), e.whole
	}
}

func (w *walk) meet(first, id int64) (c *candidate, known bool) {
	at := len(w.waiting)
	if at > 0 && w.waiting[at-1].first >= first {
		at, known = slices.BinarySearchFunc(w.waiting, [2]int64{first, id}, func(c candidate, key [2]int64) int {
			return cmp.Or(cmp.Compare(c.first, key[0]), cmp.Compare(c.id, key[1]))
		})
	}
	if !known {
		w.waiting = slices.Insert(w.waiting, at, candidate{first: first, id: id})
	}
	return &w.waiting[at], known
}

// emitAfter gives out the runs that began after seq.
func (w *walk) emitAfter(seq int64) (more bool, err error) {
	for last := len(w.waiting) - 1; last >= 0 && w.waiting[last].first > seq; last-- {
		c := &w.waiting[last]
		if w.waiting = w.waiting[:last]; !c.wanted {
			continue
		}
		if more, err := w.emit(c); !more {
			return false, err
		}
	}
	return true, nil
}
