package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// Prune deletes the days past Retention, then the oldest days down to MaxBytes, but never today.
// Open runs and the highest ids are made safe first. It waits for the disk.
func (l *Ledger) Prune() error {
	l.mu.Lock()
	if !l.writable {
		l.mu.Unlock()
		return ErrReadOnly
	}
	doomed := l.doomedDays()
	if len(doomed) == 0 {
		l.mu.Unlock()
		return nil
	}
	for _, run := range l.index.openRuns() {
		l.enqueue(l.newLine(opened, run))
	}
	err, marks := l.flush(), l.index.marks()
	l.scheduleUpkeep()
	l.mu.Unlock()

	if err == nil {
		err = errors.Join(l.syncWritten(nil), marks.write(l.dir))
	}
	if err == nil {
		err = l.remove(doomed)
	}
	if err != nil {
		return fmt.Errorf("prune the ledger: %w", err)
	}
	return l.saveCheckpoint()
}

func (l *Ledger) doomedDays() (doomed []day) {
	now, size := l.now(), l.index.size()
	for _, d := range slices.Sorted(maps.Keys(l.index.Days)) {
		expired := l.options.Retention > 0 && now.Sub((d+1).start()) >= l.options.Retention
		tooBig := l.options.MaxBytes > 0 && size > l.options.MaxBytes
		if d >= dayOf(now) || !expired && !tooBig {
			break
		}
		doomed, size = append(doomed, d), size-l.index.Days[d].Size
	}
	return doomed
}

func (l *Ledger) remove(days []day) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeFile()
	l.epoch++
	for _, h := range l.index.Harnesses {
		h.last = nil
	}
	for _, d := range days {
		if err := os.Remove(d.path(l.dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		delete(l.index.Days, d)
		l.index.changed = true
	}
	return nil
}
