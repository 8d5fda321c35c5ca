package ledger

import (
	"errors"
	"fmt"
	"maps"
	"time"
)

const (
	syncTimeout = 2 * time.Second
	upkeepDelay = 2 * time.Second

	// checkpointLines is about how many lines Open has to read after a crash.
	checkpointLines = 256
)

// syncRound is one pass of fsync, shared by everyone who waits for it.
type syncRound struct {
	done chan struct{}
	err  error
}

// Sync returns once every line so far is on disk, or fails within two seconds.
// Concurrent calls share their work.
func (l *Ledger) Sync() error {
	if err := l.Writable(); err != nil {
		return err
	}
	timeout := time.NewTimer(syncTimeout)
	defer timeout.Stop()
	return l.syncWritten(timeout.C)
}

// syncWritten waits for the round under way, which may have begun too early, and then for one more.
func (l *Ledger) syncWritten(timeout <-chan time.Time) error {
	for range 2 {
		l.mu.Lock()
		fresh := l.syncing == nil
		if fresh && len(l.dirty) > 0 {
			l.startRound()
		}
		round, enough := l.syncing, fresh || len(l.dirty) == 0
		l.mu.Unlock()
		if round == nil {
			return nil
		}
		select {
		case <-round.done:
		case <-timeout:
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.fail(fmt.Errorf("sync the ledger: the disk took over %v", syncTimeout))
		}
		if round.err != nil || enough {
			return round.err
		}
	}
	return nil
}

func (l *Ledger) startRound() {
	round, paths := &syncRound{done: make(chan struct{})}, l.dirty
	l.syncing, l.dirty = round, map[string]bool{}
	go func() {
		var err error
		for path := range paths {
			err = errors.Join(err, syncPath(path))
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if err != nil {
			round.err = l.fail(fmt.Errorf("sync the ledger: %w", err))
			maps.Copy(l.dirty, paths)
		}
		l.syncing = nil
		close(round.done)
	}()
}

// scheduleUpkeep arms one timer, so an idle ledger never wakes.
func (l *Ledger) scheduleUpkeep() {
	if l.timer == nil && l.writable {
		l.timer = time.AfterFunc(upkeepDelay, l.upkeep)
	}
	if l.timer != nil && !l.hurried && l.checkpointDue() && l.timer.Stop() {
		l.hurried = true
		l.timer.Reset(0)
	}
}

// checkpointDue spreads the cost of a checkpoint, which grows with the fleet, over as many lines.
func (l *Ledger) checkpointDue() bool {
	x := l.index
	return x.changed && len(l.backlog) == 0 &&
		(x.durable == 0 || x.Entries.len()-x.durable >= int64(max(checkpointLines, len(x.Harnesses)/4)))
}

// upkeep retries the backlog, syncs what no caller did, and keeps the checkpoint and the digests close.
func (l *Ledger) upkeep() {
	err := l.Writable()
	if errors.Is(err, ErrReadOnly) {
		return
	}
	err = errors.Join(err, l.syncWritten(nil))
	l.mu.Lock()
	due := l.checkpointDue() && l.writable
	l.mu.Unlock()
	if due {
		err = errors.Join(err, l.saveCheckpoint())
	}
	l.mu.Lock()
	l.timer, l.hurried = nil, err != nil // after a failure, wait before trying again
	if len(l.backlog) > 0 || len(l.dirty) > 0 || err == nil && l.checkpointDue() {
		l.scheduleUpkeep()
	}
	l.mu.Unlock()
	l.writeDigests()
}
