package ledger

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"harness/internal/problem"
)

const codeUnavailable = "ledger_unavailable"

// ErrReadOnly is the answer to writing to a ledger that is read-only or closed.
var ErrReadOnly = errors.New("the ledger is not open for writing")

// Options limit what Prune keeps. A zero limit is no limit.
type Options struct {
	Retention time.Duration
	MaxBytes  int64
	Now       func() time.Time // nil is time.Now; called with the ledger's lock held
	Spill     string           // a file on another file system, for lines that the disk refuses; read by Open only
}

// Ledger is safe for concurrent use.
type Ledger struct {
	dir  string
	lock *os.File // nil if read-only

	digesting sync.Mutex // one writer of digests at a time; taken before saving
	saving    sync.Mutex // one checkpoint or digest at a time; taken before mu

	mu       sync.Mutex
	options  Options
	writable bool
	index    *index
	epoch    int   // rises whenever files that a view may be reading go away
	swept    int64 // the first live entry when segments were last removed
	changed  chan struct{}

	file    *dayFile
	backlog []*line // acknowledged in memory only, in seq order
	spill   spill
	trouble Trouble

	dirty   map[string]bool // paths written since the last sync began
	syncing *syncRound
	timer   *time.Timer // set while upkeep is due or running
	hurried bool
}

// Open opens the ledger in dir for one writer, creating it if need be.
// Runs that were left open stay open: only the caller knows whether they are still alive.
func Open(dir string, options Options) (*Ledger, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the ledger: %w", err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("open the ledger: %w", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		lock.Close()
		return nil, problem.Newf(codeUnavailable, "another daemon is writing the ledger in %s", dir).
			Fix("stop it with `harness daemon stop`, or give this one its own XDG_STATE_HOME")
	}
	l := &Ledger{dir: dir, lock: lock, writable: true, dirty: map[string]bool{}, spill: spill{path: options.Spill}}
	if l.index, err = load(dir, true, true); err != nil {
		return nil, errors.Join(fmt.Errorf("open the ledger: %w", err), l.unlock())
	}
	l.SetOptions(options)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.adoptSpill()
	if l.adoptUnsynced(); l.index.digestsDue() {
		l.scheduleUpkeep()
	}
	return l, nil
}

// OpenReadOnly opens the ledger as it stands now, beside a writer or without one. It changes nothing on disk.
func OpenReadOnly(dir string) (*Ledger, error) {
	x, err := load(dir, false, true)
	if err != nil {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	return &Ledger{dir: dir, index: x}, nil
}

// adoptUnsynced takes over the lines that the last writer may not have synced or indexed.
func (l *Ledger) adoptUnsynced() {
	for d, e := range l.index.Days {
		if !e.stamped {
			l.dirty[d.path(l.dir)] = true
			l.scheduleUpkeep()
		}
	}
}

// rebuild replaces an index that proved wrong. It keeps what only memory knows.
func (l *Ledger) rebuild() error {
	x, err := load(l.dir, l.writable, false)
	if err != nil {
		return err
	}
	old := l.index
	x.raise(old.marks())
	l.index = x
	l.epoch++
	l.closeFile()
	if !l.writable {
		return nil
	}
	for _, ln := range l.backlog {
		x.note(ln)
	}
	for _, run := range old.openRuns() {
		if _, err := x.find(runKey{run.Harness, run.ID}); errors.Is(err, ErrNotFound) {
			l.enqueue(l.newLine(opened, run))
		}
	}
	l.adoptUnsynced()
	l.scheduleUpkeep()
	return nil
}

// SetOptions takes effect at the next Prune. A nil Now keeps the clock.
func (l *Ledger) SetOptions(options Options) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if options.Now == nil {
		options.Now = l.options.Now
	}
	l.options = options
}

func (l *Ledger) now() time.Time {
	if l.options.Now == nil {
		return time.Now().UTC()
	}
	return l.options.Now().UTC()
}

// Reserve keeps the ids up to lastID from being given to runs of name.
func (l *Ledger) Reserve(name string, lastID int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.index.reserve(name, lastID)
}

// Size is the bytes in the day files, which is what MaxBytes limits.
func (l *Ledger) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.size()
}

func (x *index) size() (total int64) {
	for _, e := range x.Days {
		total += e.Size
	}
	return total
}

// Close syncs, and leaves open runs open. The ledger can still be read.
func (l *Ledger) Close() error {
	l.mu.Lock()
	if !l.writable {
		l.mu.Unlock()
		return nil
	}
	err := l.flush()
	l.writable = false
	if l.timer != nil {
		l.timer.Stop()
	}
	l.closeFile()
	l.mu.Unlock()
	err = errors.Join(err, l.syncWritten(nil))
	_ = l.saveCheckpoint() // without it the next Open only takes longer
	return errors.Join(err, l.unlock())
}

// unlock does not rely on closing: a child between fork and exec shares the lock.
func (l *Ledger) unlock() error {
	_ = syscall.Flock(int(l.lock.Fd()), syscall.LOCK_UN)
	return l.lock.Close()
}
