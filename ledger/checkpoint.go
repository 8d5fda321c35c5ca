package ledger

import (
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	indexFormat    = 1 // an index of any other format is rebuilt
	checkpointName = "checkpoint"
)

// checkpoint lets Open skip every line that it covers.
type checkpoint struct {
	Index *index `json:"index"`
	Open  []Run  `json:"open"`
}

// readCheckpoint returns nil unless there is an intact one.
func readCheckpoint(dir string) *index {
	data, err := os.ReadFile(filepath.Join(dir, indexDir, checkpointName))
	text, intact := unseal(data, 0)
	c := checkpoint{Index: newIndex(dir)}
	if err != nil || !intact || json.Unmarshal(text, &c) != nil || c.Index.Format != indexFormat {
		return nil
	}
	x := c.Index
	for _, run := range c.Open {
		x.open[runKey{run.Harness, run.ID}] = run
	}
	for d, e := range x.Days {
		e.stamped = true
		x.Days[d] = e
	}
	x.durable, x.changed = x.Entries.Stored, false
	return x
}

// matches reports whether the day files are still the ones that x was built from.
func (x *index) matches(files map[day]fs.FileInfo) bool {
	for d, e := range x.Days {
		if !e.holds(d.path(x.Entries.dir), files[d]) {
			return false
		}
	}
	return true
}

// saveCheckpoint brings the index files up to date. Writers wait only while it copies memory.
func (l *Ledger) saveCheckpoint() error {
	l.saving.Lock()
	defer l.saving.Unlock()

	l.mu.Lock()
	x := l.index
	if !x.changed || len(l.backlog) > 0 { // a checkpoint must not know of lines that the files lack
		l.mu.Unlock()
		return nil
	}
	pending, durable, first := x.Entries, x.durable, firstLive(x.Days, x.Entries.len())
	text, err := x.marshal()
	x.changed = err != nil
	l.mu.Unlock()
	if err != nil {
		return err
	}

	// Lines, then entries, then the checkpoint: each refers only to what is already durable.
	err = l.syncWritten(nil)
	if err == nil {
		err = pending.commit(durable, text)
	}
	l.mu.Lock()
	if err == nil {
		x.Entries.release(pending.len())
		x.durable = pending.len()
	}
	x.changed = x.changed || err != nil
	current := x == l.index
	if current && err == nil && (durable == 0 || first > l.swept) {
		pending.sweep(first) // under the lock, or it could take the segments of a rebuild
		l.swept = first
	}
	l.mu.Unlock()
	return err
}

// marshal describes x as it will be once its tail is stored.
func (x *index) marshal() ([]byte, error) {
	for d, e := range x.Days {
		if e.stamped {
			continue
		}
		if err := e.stamp(d.path(x.Entries.dir)); err != nil {
			return nil, err
		}
		x.Days[d] = e
	}
	stored := *x
	stored.Entries.Stored = x.Entries.len()
	return json.Marshal(checkpoint{&stored, slices.Collect(maps.Values(x.open))}, jsonv1.OmitEmptyWithLegacySemantics(true))
}

// commit makes the entries from durable onward durable, and then the checkpoint.
func (es entries) commit(durable int64, checkpoint []byte) error {
	err := es.store()
	for segment := durable / segmentEntries; segment*segmentEntries < es.len(); segment++ {
		err = errors.Join(err, syncPath(es.segmentPath(segment)))
	}
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(es.dir, indexDir, checkpointName), seal(checkpoint, 0))
}

// sweep removes the segments and digests before entry first, those of earlier generations, and what a crash left.
func (es entries) sweep(first int64) {
	keep := map[string]bool{checkpointName: true}
	for segment := first / segmentEntries; segment*segmentEntries < es.len(); segment++ {
		keep[filepath.Base(es.segmentPath(segment))] = true
	}
	for block := first / blockEntries; block*blockEntries < es.len(); block++ {
		keep[filepath.Base(es.digestPath(block))] = true
	}
	files, _ := os.ReadDir(filepath.Join(es.dir, indexDir)) // leftovers only take space
	for _, f := range files {
		if !keep[f.Name()] {
			_ = os.Remove(filepath.Join(es.dir, indexDir, f.Name()))
		}
	}
}
