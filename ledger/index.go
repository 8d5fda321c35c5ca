package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
)

const (
	indexDir       = "index"
	segmentEntries = 1 << 16
)

// errStale means that the index and the day files disagree. The day files win.
var errStale = errors.New("the ledger's index does not match its day files")

// entries is a list, in seq order, with one entry for each line. Its start is
// in segment files and its end in memory. A copy is a consistent snapshot.
type entries struct {
	dir        string
	Generation uint32 `json:"generation"` // changes with each rebuild
	Stored     int64  `json:"stored"`
	tail       []entry
}

func (es entries) len() int64 { return es.Stored + int64(len(es.tail)) }

func (es entries) seed(n int64) uint32 { return es.Generation + uint32(n) }

func (es entries) segmentPath(segment int64) string {
	return filepath.Join(es.dir, indexDir, fmt.Sprintf("%08x-%d.idx", es.Generation, segment))
}

// store writes the tail into the segment files, unsynced.
func (es entries) store() error {
	if err := os.MkdirAll(filepath.Join(es.dir, indexDir), 0o700); err != nil {
		return err
	}
	// A block that only now fills has no true digest. One may be left if a backup was copied over a later ledger.
	for block := es.Stored / blockEntries; block < es.len()/blockEntries; block++ {
		if err := os.Remove(es.digestPath(block)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for n, rest := es.Stored, es.tail; len(rest) > 0; {
		count := min(len(rest), int(segmentEntries-n%segmentEntries))
		data := make([]byte, 0, count*entrySize)
		for i, e := range rest[:count] {
			data = e.appendTo(data, es.seed(n+int64(i)))
		}
		f, err := os.OpenFile(es.segmentPath(n/segmentEntries), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = f.WriteAt(data, n%segmentEntries*entrySize)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		n, rest = n+int64(count), rest[count:]
	}
	return nil
}

// release drops the first n entries from memory, now that they are stored.
func (es *entries) release(n int64) {
	es.tail = append([]entry(nil), es.tail[n-es.Stored:]...)
	es.Stored = n
}

type runKey struct {
	harness string
	id      int64
}

// lineage is what is known of one harness without reading a line.
type lineage struct {
	LastID   int64 `json:"id"`
	Finished int64 `json:"finished,omitzero"` // id of the newest run that has ended
	Failures int   `json:"failures,omitzero"`
	Head     int64 `json:"head,omitzero"` // 1 + the number of its newest entry

	// Of the newest entry, so that a later line of the same run can take its place in the chain.
	HeadID   int64  `json:"head_id,omitzero"`
	HeadBack uint32 `json:"head_back,omitzero"`

	last *Run // the run Finished, once read
}

// index is everything derived from the day files. Its exported fields make up the checkpoint.
type index struct {
	Format     int                 `json:"format"`
	Entries    entries             `json:"entries"`
	Seq        int64               `json:"seq"`         // the highest ever given out
	IndexedSeq int64               `json:"indexed_seq"` // of the newest entry
	Latest     uint32              `json:"latest"`
	Days       map[day]extent      `json:"days"`
	Harnesses  map[string]*lineage `json:"harnesses"`

	open    map[runKey]Run
	durable int64 // entries that the checkpoint on disk covers
	changed bool  // since that checkpoint

	digested int64 // blocks that have been given a digest, or can have none
}

func newIndex(dir string) *index {
	return &index{
		Format: indexFormat, Entries: entries{dir: dir, Generation: rand.Uint32()},
		Days: map[day]extent{}, Harnesses: map[string]*lineage{}, open: map[runKey]Run{}, changed: true,
	}
}

func (x *index) lineage(name string) *lineage {
	h := x.Harnesses[name]
	if h == nil {
		h = &lineage{}
		x.Harnesses[name] = h
	}
	return h
}

// reserve keeps ids up to id from being given out.
func (x *index) reserve(name string, id int64) {
	if h := x.Harnesses[name]; plausible(id) && name != "" && (h == nil || id > h.LastID) {
		x.lineage(name).LastID = id
		x.changed = true
	}
}

// note takes in the run as it stands after the line, whether or not the line is on disk yet.
func (x *index) note(ln *line) {
	run, h := ln.Run, x.lineage(ln.Harness)
	_, wasOpen := x.open[ln.key()]
	justEnded := wasOpen || run.ID > h.LastID || run.Seq == ln.Seq
	x.Seq, h.LastID, x.changed = max(x.Seq, ln.Seq), max(h.LastID, run.ID), true
	if run.Open() {
		x.open[ln.key()] = run
		return
	}
	if delete(x.open, ln.key()); run.Trigger.OnDemand() {
		return // a prompt that goes well must not hide that the job keeps failing
	}
	if run.ID >= h.Finished {
		h.Finished, h.last = run.ID, &run
	}
	switch {
	case justEnded && run.Outcome == Success:
		h.Failures = 0
	case justEnded && run.Outcome.Failure():
		h.Failures++
	}
}

// add indexes a line that is on disk.
func (x *index) add(ln *line, at place) {
	h, n := x.lineage(ln.Harness), x.Entries.len()
	x.IndexedSeq, x.Latest = max(x.IndexedSeq, ln.Seq), max(x.Latest, seconds(ln.StartedAt))
	e := entry{
		place: at, seq: x.IndexedSeq, first: ln.Run.Seq, id: ln.ID, started: nanos(ln.StartedAt), latest: x.Latest,
		outcome: tag(ln.Outcome), trigger: tag(ln.Trigger), whole: ln.whole(),
	}
	previous := h.Head
	if e.whole && h.HeadID == ln.ID { // months of usage updates then cost one step
		if previous -= int64(h.HeadBack); h.HeadBack == 0 {
			previous = 0
		}
	}
	if back := n + 1 - previous; previous > 0 && back <= math.MaxUint32 {
		e.back = uint32(back)
	}
	h.Head, h.HeadID, h.HeadBack = n+1, ln.ID, e.back
	x.Entries.tail = append(x.Entries.tail, e)
}

// cover extends the index over a day file up to size.
func (x *index) cover(d day, size int64) {
	e, known := x.Days[d]
	if !known {
		e.FirstEntry = x.Entries.len()
	}
	e.Size, e.stamped = size, false
	x.Days[d], x.changed = e, true
}

// firstLive is the number of the oldest entry whose day file may still exist.
func firstLive(days map[day]extent, end int64) int64 {
	for _, e := range days {
		end = min(end, e.FirstEntry)
	}
	return end
}
