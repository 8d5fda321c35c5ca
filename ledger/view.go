package ledger

import (
	"maps"
	"slices"
)

// view is a snapshot of the index, which needs no lock.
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

func (v *view) close() {
	v.segment.close()
	v.lines.close()
}

// entry reads entry n into e.
func (v *view) entry(n int64, e *entry) error {
	if n >= v.entries.Stored {
		*e = v.entries.tail[n-v.entries.Stored]
		return nil
	}
	segment := n / segmentEntries
	data, err := v.segment.read(segment, func() string { return v.entries.segmentPath(segment) }, n%segmentEntries*entrySize, entrySize)
	if err == nil && !e.decode(data, v.entries.seed(n)) {
		return errStale
	}
	return err
}

// live reports whether entry n, of a line of day d, has outlived pruning.
func (v *view) live(d day, n int64) bool {
	extent, ok := v.days[d]
	return ok && n >= extent.FirstEntry
}

// read merges a run's lines.
func (v *view) read(c *candidate) (Run, error) {
	if c.unwritten != nil {
		return c.unwritten.clone(), nil
	}
	var ln line
	for _, p := range slices.Backward(c.lines) {
		text, err := v.lines.read(int64(p.day), func() string { return p.day.path(v.entries.dir) }, p.offset, int64(p.length))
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

// runs yields the runs that f wants, by descending seq.
func (v *view) runs(f filter, yield func(Run) bool) error {
	return v.walk(f, func(c *candidate) (bool, error) {
		run, err := v.read(c)
		return err == nil && (!f.wantsRun(&run) || yield(run)), err
	})
}

// gists is runs for a caller that needs no more of them. It also gives each one's seq.
func (v *view) gists(f filter, yield func(seq int64, g *Gist) bool) error {
	f.gistsOnly = true
	return v.walk(f, func(c *candidate) (bool, error) {
		if !c.digested {
			run, err := v.read(c)
			if err != nil || !f.wantsRun(&run) {
				return err == nil, err
			}
			c.gist = run.gist()
		}
		return yield(c.first, &c.gist), nil
	})
}

// get finds a run of the view's one harness.
func (v *view) get(id int64) (found Run, err error) {
	err = v.runs(filter{id: id}, func(run Run) bool {
		found = run
		return false
	})
	if err == nil && found.ID == 0 {
		err = ErrNotFound
	}
	return found, err
}
