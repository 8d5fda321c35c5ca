package ledger

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// view is a snapshot of the index for one walk, which needs no lock.
type view struct {
	entries   entries
	days      map[day]extent
	chained   bool
	heads     []int64 // if chained: the next entry of each harness, ascending
	unwritten []Run   // runs whose newest line is still in the backlog, newest line first

	segment, lines window
}

// view covers the named harnesses, or all if there are no names.
func (x *index) view(names []string) *view {
	v := &view{entries: x.Entries, days: maps.Clone(x.Days), chained: len(names) > 0}
	for _, name := range names {
		if h := x.Harnesses[name]; h != nil && h.Head > 0 {
			v.heads = append(v.heads, h.Head-1)
		}
	}
	slices.Sort(v.heads)
	v.heads = slices.Compact(v.heads)
	return v
}

func (v *view) entry(n int64) (entry, error) {
	if n >= v.entries.Stored {
		return v.entries.tail[n-v.entries.Stored], nil
	}
	segment := n / segmentEntries
	data, err := v.segment.read(segment, func() string { return v.entries.segmentPath(segment) }, n%segmentEntries*entrySize, entrySize)
	if err != nil {
		return entry{}, err
	}
	e, intact := decodeEntry(data, v.entries.seed(n))
	if !intact {
		return entry{}, errStale
	}
	return e, nil
}

// backward visits the entries whose lines still exist, newest first, until visit returns false.
func (v *view) backward(visit func(*entry) bool) error {
	var e entry
	floor := firstLive(v.days, v.entries.len())
	today, from := day(math.MinInt32), int64(0)
	for n := v.entries.len() - 1; n >= floor; n-- {
		if v.chained {
			if len(v.heads) == 0 || v.heads[len(v.heads)-1] < floor {
				return nil
			}
			n, v.heads = v.heads[len(v.heads)-1], v.heads[:len(v.heads)-1]
		}
		var err error
		if e, err = v.entry(n); err != nil {
			return err
		}
		if v.chained && e.back > 0 {
			at, _ := slices.BinarySearch(v.heads, n-int64(e.back))
			v.heads = slices.Insert(v.heads, at, n-int64(e.back))
		}
		if e.day != today {
			today, from = e.day, math.MaxInt64
			if extent, ok := v.days[today]; ok {
				from = extent.FirstEntry
			}
		}
		if n >= from && !visit(&e) {
			return nil
		}
	}
	return nil
}

// candidate is a run met on the way back, whose first line has not been passed yet.
type candidate struct {
	first, id int64
	wanted    bool    // its newest entry passed the filter
	complete  bool    // its earlier lines add nothing
	lines     []place // newest first
	unwritten *Run
}

// walk yields the runs that f wants, by descending seq. A run's newest entry
// decides whether it is wanted, and it is yielded once the walk has passed its
// first line, so memory grows only with how many runs overlap.
func (v *view) walk(f filter, yield func(Run) bool) error {
	defer v.segment.close()
	defer v.lines.close()
	var (
		waiting []candidate // ascending
		failure error
	)
	meet := func(first, id int64) (c *candidate, known bool) {
		at := len(waiting)
		if at > 0 && waiting[at-1].first >= first {
			at, known = slices.BinarySearchFunc(waiting, [2]int64{first, id}, func(c candidate, key [2]int64) int {
				return cmp.Or(cmp.Compare(c.first, key[0]), cmp.Compare(c.id, key[1]))
			})
		}
		if !known {
			waiting = slices.Insert(waiting, at, candidate{first: first, id: id})
		}
		return &waiting[at], known
	}
	yieldAfter := func(seq int64) bool {
		for len(waiting) > 0 && waiting[len(waiting)-1].first > seq {
			c := &waiting[len(waiting)-1]
			if waiting = waiting[:len(waiting)-1]; !c.wanted {
				continue
			}
			if f.Skim != nil && !v.skim(c, f.Skim) {
				continue
			}
			var run Run
			if run, failure = v.read(c); failure != nil || f.wantsRun(&run) && !yield(run) {
				waiting = nil
				return false
			}
		}
		return true
	}

	for i, run := range v.unwritten {
		if c, known := meet(run.Seq, run.ID); !known {
			c.wanted, c.complete, c.unwritten = true, true, &v.unwritten[i]
		}
	}
	err := v.backward(func(e *entry) bool {
		if !yieldAfter(e.seq) || e.latest < f.sinceSecond {
			return false
		}
		if !f.wantsIdentity(e.first, e.id) {
			return true
		}
		c, known := meet(e.first, e.id)
		if !known {
			c.wanted = f.wantsEntry(e)
		}
		if c.wanted && !c.complete {
			c.lines, c.complete = append(c.lines, e.place), e.whole
		}
		return true
	})
	if err == nil {
		yieldAfter(0)
	}
	return cmp.Or(err, failure)
}

func (v *view) text(p place) ([]byte, error) {
	return v.lines.read(int64(p.day), func() string { return p.day.path(v.entries.dir) }, p.offset, int64(p.length))
}

// skim lets through whatever it cannot judge, errors included: read meets them again.
func (v *view) skim(c *candidate, wants func(harness string, id int64, line []byte) bool) bool {
	if len(c.lines) != 1 || !c.complete {
		return true
	}
	text, err := v.text(c.lines[0])
	if err != nil {
		return true
	}
	harness, ok := literalHarness(text)
	return !ok || wants(harness, c.id, text)
}

// read merges a run's lines.
func (v *view) read(c *candidate) (Run, error) {
	if c.unwritten != nil {
		return c.unwritten.clone(), nil
	}
	var ln line
	for _, p := range slices.Backward(c.lines) {
		text, err := v.text(p)
		if err != nil {
			return Run{}, err
		}
		if ln.decode(text) != nil || ln.ID != c.id || ln.whole() && ln.FirstSeq < c.first {
			return Run{}, errStale
		}
	}
	ln.Run.Seq = c.first
	return ln.Run, nil
}

// get finds a run of the view's one harness.
func (v *view) get(id int64) (found Run, err error) {
	err = v.walk(filter{id: id}, func(run Run) bool {
		found = run
		return false
	})
	if err == nil && found.ID == 0 {
		err = ErrNotFound
	}
	return found, err
}
