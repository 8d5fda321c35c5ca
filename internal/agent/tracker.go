package agent

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"harness/internal/config"
	"harness/internal/redact"
)

// Target is a run to follow.
type Target struct {
	Harness *config.Harness
	RunID   int64
	PID     int       // its main process
	Started time.Time // no later than the process began; older records are not the run's
	Workdir string
	Env     []string // the agent's, as NAME=value. Not needed again once there is a checkpoint
	Session string   // Invocation.Session
	Resumes bool     // it is asked to continue Session

	Stream     string // the file that gets its stdout, if Invocation.Streamed
	Activity   string // the file to write its events to
	KeepAll    bool   // that file never drops its older half
	Checkpoint string // the file that lets another daemon go on from here; Finish removes it

	Secrets []string
	Prices  map[string]config.Price
	Prior   Usage // the sum of the earlier runs of a resumed session

	// Both may be nil. OnChange is called from a goroutine of the Tracker's with no lock held, and may
	// call any method. OnEvent is called in order, by Finish too, so it must not wait for Finish's caller.
	OnChange func()
	OnEvent  func(Event)
}

// Tracker follows one run. It is safe for concurrent use, and has a goroutine only while there is news.
type Tracker struct {
	observer *Observer
	target   Target
	driver   *driver
	rules    rules
	place    place
	store    string
	streamed bool
	state    atomic.Pointer[State]

	// Lock order: mu, then delivering or the watcher's or the observer's; inbox last.
	mu        sync.Mutex
	saved     checkpoint
	lastSaved string
	written   int64           // the Seq of the last event in the activity file
	judged    map[string]bool // names of files whose changes call for no search
	watches   map[watch]bool
	db        *connection // open during a pass
	finishing bool
	stopped   bool
	troubled  bool

	delivering sync.Mutex // keeps events in order

	inbox struct {
		sync.Mutex
		news
		working bool
		timer   *time.Timer
	}
}

// Follow begins to follow a run, or goes on from its checkpoint. It returns at once.
// A harness that is not Observable costs nothing, and its Tracker still takes reports.
func (o *Observer) Follow(target Target) *Tracker {
	h := target.Harness
	t := &Tracker{observer: o, target: target, driver: driverFor(h.Agent()), judged: map[string]bool{}}
	t.rules = rules{
		kind: h.Agent(), mask: redact.New(target.Secrets), prices: target.Prices, pin: h.ModelPin, zone: time.Local,
		since: target.Started.Truncate(time.Millisecond), model: h.Model, prior: target.Prior, resume: target.Session != "",
	}
	t.streamed = target.Stream != "" && t.driver.stream != nil
	resumed := t.restore()
	t.target.Env = nil // it is large, and holds secrets
	if Observable(h) {
		if !resumed {
			t.begin(target.Env)
		}
		t.place, t.store = placeOf(h, target.Workdir, []string{"HOME=" + t.saved.Home}), t.saved.Store
		if zone, err := time.LoadLocation(strings.TrimPrefix(t.saved.Zone, ":")); err == nil && t.saved.Zone != "" {
			t.rules.zone = zone
		}
		o.claim(t, target.Session)
		for _, src := range t.saved.Sources {
			if !src.Ambiguous {
				o.claim(t, src.Session)
			}
			t.judgeSource(src)
		}
		defer t.wake("")
	}
	t.state.Store(new(t.snapshot(false)))
	return t
}

func (t *Tracker) begin(env []string) {
	home, _ := os.UserHomeDir() // for an environment that names none
	p := placeOf(t.target.Harness, t.target.Workdir, append([]string{"HOME=" + home}, env...))
	t.saved.Store, t.saved.Home, t.saved.Zone = t.driver.store(p), p.getenv("HOME"), p.getenv("TZ")
	t.saved.Searched = t.target.Started
	t.saved.Fold.Facts.ResumeFailed = t.target.Resumes && t.driver.lost != nil && t.driver.lost(p, t.saved.Store, t.target.Session)
	if t.streamed {
		t.saved.Sources = []*source{{Path: t.target.Stream, Stream: true}}
		t.saved.Fold.Facts.Attributed, t.saved.Fold.Facts.TurnMarkers = true, true
	}
}

// State returns what is known now. It never blocks.
func (t *Tracker) State() State { return *t.state.Load() }

// A commit shows in a database only some time after the write that announces it, when it has
// been synced. So each change is followed by a few more looks, ever further apart.
const (
	databasePace = 10 * time.Millisecond
	lastRecheck  = 2 * time.Second
)

func (t *Tracker) work() {
	for {
		t.mu.Lock()
		n, fresh := t.takeNews(true)
		if !fresh || t.stopped {
			t.mu.Unlock()
			if fresh {
				continue
			}
			return
		}
		if t.driver.database != nil && (len(n.files) > 0 || n.recheck > 0 && n.recheck < lastRecheck) {
			if len(n.files) > 0 {
				n.recheck = 0
			}
			t.lookAgain(max(2*databasePace, 4*n.recheck))
		}
		if more := t.pass(n); more {
			t.wake(backlog)
		}
		if changed := t.commit(false); changed && t.target.OnChange != nil {
			t.target.OnChange()
		}
		// A streaming reply is many writes to a database, and a flood of reports would cost a checkpoint for each.
		if t.driver.database != nil || len(n.statuses) > fewStatuses {
			time.Sleep(databasePace)
		}
	}
}

// commit stores and announces what the passes found, and releases mu.
func (t *Tracker) commit(final bool) (changed bool) {
	events := t.record()
	if !final {
		t.save()
	}
	next := t.snapshot(final)
	changed = !reflect.DeepEqual(t.state.Swap(&next), &next)
	t.delivering.Lock()
	defer t.delivering.Unlock()
	t.mu.Unlock()
	if t.target.OnEvent != nil {
		for _, event := range events {
			t.target.OnEvent(event)
		}
	}
	return changed
}

func (t *Tracker) snapshot(final bool) State {
	s := t.saved.Fold.state()
	// Until a one-shot has said how it ended, a call may be missing from its usage.
	s.Usage.Complete = s.Usage.Complete && len(s.Excluded) == 0 && (s.Result != nil || final && !t.streamed)
	s.Unpriced = t.unpriced(s, final)
	return s
}

// unpriced leaves out the models whose cost, or whose name, is still to come.
func (t *Tracker) unpriced(s State, final bool) []string {
	switch {
	case t.rules.kind == config.KindClaudeCode && t.streamed && s.Result == nil:
		return nil
	case t.rules.kind == config.KindCrush && s.Usage.Cost == nil && len(s.Usage.Models) > 0 && (s.Usage.Calls > 1 || final && s.TurnEnded):
		return []string{s.Usage.Models[0].Model} // it stores a call's cost just after the call
	case !final:
		return slices.DeleteFunc(s.Unpriced, func(model string) bool { return model == unnamedModel })
	}
	return s.Unpriced
}

// Finish reads what the run left, stops following it and returns its last State. stderrTail is the end
// of what the agent printed apart from its stream, which is where some name their only error.
func (t *Tracker) Finish(stderrTail string) State {
	t.mu.Lock()
	if t.stopped {
		t.mu.Unlock()
		return t.State()
	}
	n, _ := t.takeNews(false)
	n.files, t.finishing = map[string]bool{"": true}, true
	for t.pass(n) {
		n = news{}
	}
	t.readUnterminated()
	t.conclude(stderrTail)
	t.stop()
	if t.target.Checkpoint != "" {
		_ = os.Remove(t.target.Checkpoint) // there may be none
	}
	t.commit(true)
	return t.State()
}

func (t *Tracker) stop() {
	t.stopped = true
	t.setWatches(nil)
	t.observer.release(t)
	t.inbox.Lock()
	defer t.inbox.Unlock()
	if t.inbox.timer != nil {
		t.inbox.timer.Stop()
	}
}

// trouble logs a run's first problem. It is likely to come again at every pass.
func (t *Tracker) trouble(doing string, err error) {
	if err == nil {
		return
	}
	if t.observer.errors.Add(1); !t.troubled {
		t.observer.log.Warn("cannot "+doing, "harness", t.target.Harness.Name, "run", t.target.RunID, "error", err)
	}
	t.troubled = true
}
