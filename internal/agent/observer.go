package agent

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"harness/internal/config"
)

// Observer follows runs. It has one inotify instance, and does nothing while their agents do nothing.
type Observer struct {
	log     *slog.Logger
	watcher watcher

	passes, records, bytes, events, errors atomic.Int64
	lastPass                               atomic.Pointer[time.Time]

	mu       sync.Mutex
	trackers map[*Tracker][]string // those with sessions to find, and the ids that each has claimed
	left     map[string]leftover   // by session
	garbled  map[string]int64      // lines, by agent
}

// leftover is how far a run that has just ended had read a session in a database.
type leftover struct {
	at     time.Time
	billed float64
	rows   map[string]int64 // the newest, by id, with their times
}

// Stats counts an Observer's work since it was made.
type Stats struct {
	Trackers int   // runs whose agent is being followed
	Watches  int   // directories
	Passes   int64 // looks at a run's files
	Records  int64
	Bytes    int64
	Events   int64
	Errors   int64 // failures to read an agent's files or to write our own

	ParseErrors map[string]int64 // lines that were not records, by agent
	Contested   int              // ambiguous sessions of the runs being followed
	LastPass    time.Time
}

// NewObserver returns an Observer that logs its troubles to log, which may be nil.
func NewObserver(log *slog.Logger) *Observer {
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	return &Observer{
		log: log, watcher: watcher{log: log, dirs: map[string]map[subscriber]bool{}},
		trackers: map[*Tracker][]string{}, left: map[string]leftover{}, garbled: map[string]int64{},
	}
}

// Stats returns the counts.
func (o *Observer) Stats() Stats {
	watches := o.watcher.count()
	o.mu.Lock()
	defer o.mu.Unlock()
	contested := map[string]bool{}
	for t := range o.trackers {
		for _, excluded := range deref(t.state.Load()).Excluded {
			contested[excluded.Session] = true
		}
	}
	return Stats{
		ParseErrors: maps.Clone(o.garbled), Contested: len(contested), LastPass: deref(o.lastPass.Load()),
		Trackers: len(o.trackers), Watches: watches, Passes: o.passes.Load(), Records: o.records.Load(),
		Bytes: o.bytes.Load(), Events: o.events.Load(), Errors: o.errors.Load(),
	}
}

func (o *Observer) unreadable(kind config.Kind) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.garbled[string(kind)]++
}

// Close stops following. Checkpoints stay, so that another Observer can take the runs over.
func (o *Observer) Close() error {
	o.mu.Lock()
	trackers := slices.Collect(maps.Keys(o.trackers))
	o.mu.Unlock()
	for _, t := range trackers {
		t.mu.Lock()
		t.stop()
		t.mu.Unlock()
	}
	return o.watcher.close()
}

// claim enters t among the trackers and notes that the session, if there is one, is its own.
func (o *Observer) claim(t *Tracker, session string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	claimed := o.trackers[t]
	if session != "" && !slices.Contains(claimed, session) {
		claimed = append(claimed, session)
	}
	o.trackers[t] = claimed
}

func (o *Observer) release(t *Tracker) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.trackers, t)
	maps.DeleteFunc(o.left, func(_ string, last leftover) bool { return time.Since(last.at) > time.Minute })
	for _, src := range t.saved.Sources {
		if src.Rows.Rows == nil {
			continue
		}
		last := leftover{at: time.Now(), billed: src.Billed, rows: map[string]int64{}}
		for id, row := range src.Rows.Rows {
			last.rows[id] = row.Created
		}
		o.left[src.Session] = last
	}
}

func (o *Observer) lastRead(session string) (leftover, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last, ok := o.left[session]
	return last, ok
}

func (o *Observer) claimedByOther(t *Tracker, session string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for other, claimed := range o.trackers {
		if other != t && slices.Contains(claimed, session) {
			return true
		}
	}
	return false
}

// neighbours looks at the other runs of t's agent in t's directory. It returns the names of those
// that may have begun a session of which nobody has been told, and the processes of all.
func (o *Observer) neighbours(t *Tracker) (names []string, pids []int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for other, claimed := range o.trackers {
		if other == t || other.rules.kind != t.rules.kind || other.place.workdir != t.place.workdir {
			continue
		}
		pids = append(pids, other.target.PID)
		if other.store == t.store && (!other.streamed || len(claimed) == 0) {
			names = append(names, other.target.Harness.Name)
		}
	}
	return names, pids
}
