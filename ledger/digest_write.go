package ledger

import (
	"os"
	"slices"
)

// digestsDue reports whether a block that the checkpoint covers has yet to be looked at.
func (x *index) digestsDue() bool {
	x.digested = max(x.digested, firstLive(x.Days, x.durable)/blockEntries)
	return (x.digested+1)*blockEntries <= x.durable
}

// writeDigests makes the digests that are missing or damaged. They are not synced: a walk does without them.
func (l *Ledger) writeDigests() {
	if !l.digesting.TryLock() {
		return
	}
	defer l.digesting.Unlock()
	for l.writeDigest() {
	}
}

// writeDigest sees to one block, so that a checkpoint or Close waits for no more than that.
func (l *Ledger) writeDigest() (done bool) {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	x := l.index
	due := l.writable && x.digestsDue()
	v, block := x.view(nil), x.digested
	l.mu.Unlock()
	if !due {
		return false
	}
	defer v.close()
	if !newSieve().read(v.entries, block) {
		if d := v.digest(block); d != nil && os.WriteFile(v.entries.digestPath(block), seal(d.encode(), v.entries.seed(block)), 0o600) != nil {
			return false // the next upkeep tries again
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	x.digested++
	return true
}

// digest reads a block's lines. It is nil if one is gone or cannot be read, or needs an earlier one.
func (v *view) digest(block int64) *digest {
	start := block * blockEntries
	list := make([]entry, blockEntries)
	d := &digest{}
	for i := int64(blockEntries - 1); i >= 0; i-- {
		e := &list[i]
		if v.entry(start+i, e) != nil || !e.whole || !v.live(e.day, start+i) {
			return nil
		}
		d.days = append(slices.DeleteFunc(d.days, func(later blockDay) bool { return later.day == e.day }), blockDay{e.day, i})
	}
	met, numbered := map[[2]int64]bool{}, map[string]int{}
	for i, e := range slices.Backward(list) {
		key := [2]int64{e.first, e.id}
		if met[key] {
			continue
		}
		met[key] = true
		run, err := v.read(&candidate{first: e.first, id: e.id, lines: []place{e.place}})
		if err != nil {
			return nil
		}
		if d.add(i, run.gist(), numbered); e.first <= list[0].seq {
			d.carried = append(d.carried, int64(i))
		}
	}
	return d
}
