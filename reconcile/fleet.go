// Package reconcile keeps the fleet as its config, its operators and the clock want it.
//
// Whatever happens (a verb, an exit, a webhook, the alarm) changes a member under the one lock and
// calls touch. Touch applies policy, which does no slow I/O, and wakes that member's worker. The worker
// then takes one step at a time on the member's units, with the lock released. Events are only cues:
// a lost or repeated one does no harm, and neither does the daemon's death at any point.
package reconcile

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/config"
	"harness/internal/notify"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/trigger"
	"harness/ledger"
	"harness/systemd"
	"harness/units"
)

// Options are the parts that a fleet drives.
type Options struct {
	Layout   paths.Layout
	Manager  systemd.Manager
	Units    units.Translator
	Broker   *broker.Broker
	Ledger   *ledger.Ledger
	Spool    *trigger.Spool
	Observer *agent.Observer
	Clock    Clock
	Offline  func() bool
	Log      *slog.Logger
	Env      []string // what every program inherits
	Outside  Outside
}

// Outside is the rest of the daemon, as the fleet needs it.
type Outside interface {
	// These are called under the fleet's lock: they must neither block nor call back.
	Publish(api.Event)
	Notify(notify.Notice)
	RunEnded(ledger.Run)
	SourceState(source string) string
	StampTraces(*config.Harness, *ledger.Run)
	// Rendered reports a prompt that quotes untrusted text, or else a template that no longer parses.
	Rendered(name string, untrusted bool)

	AgentEvent(def *config.Harness, runID int64, event agent.Event)
	PruneRunFiles(name string, keep int)
	Enqueue(ctx context.Context, queue, messageID string, body []byte) error
}

// Fleet is every harness of one daemon. Lock order: saving or slice, mu, then the locks of its parts.
type Fleet struct {
	Options
	saving sync.Mutex
	slice  fleetSlice
	kills  systemd.OOMWatcher

	stopped  chan struct{}
	stopOnce sync.Once

	mu        sync.Mutex
	config    *config.Config
	members   map[string]*member
	order     []*member            // as listed
	slots     map[string]*slot     // by launch id and by unit name
	beside    map[string]*member   // by the names of its slice and its timer
	bound     map[string][]*member // by trigger source
	projects  []*config.Project
	profile   string
	unclaimed map[string]saved // stored intent, while the config has had no harnesses since the start
	parks     map[string]*park
	day       budgetDay
	pace      pace
	alarm     time.Time
	changed   signal // of any member
	unsaved   bool
	savedLast bool // no later save may overwrite the next daemon's
	resave    *time.Timer
	draining  bool // all of it, and so also what belongs to no harness or is added later
	closing   bool // stop everything, keep intent
	halted    bool // take no more steps
	troubles  map[string]api.Check
}

// New returns an empty fleet. Recover fills it.
func New(options Options) *Fleet {
	return &Fleet{
		Options:  options,
		members:  map[string]*member{},
		slots:    map[string]*slot{},
		beside:   map[string]*member{},
		stopped:  make(chan struct{}),
		parks:    map[string]*park{},
		troubles: map[string]api.Check{},
	}
}

// touch brings a member's policy up to date, tells whoever waits, and sets its worker going.
func (f *Fleet) touch(m *member) {
	if m.gone || f.halted {
		return
	}
	now := f.Clock.Now()
	m.wake = time.Time{}
	f.review(m, now)
	f.announce(m, now)
	f.persist(m)
	if next, _ := f.nextStep(m, now); next != rest && !m.working {
		m.working = true
		go f.work(m)
	}
	if !m.wake.IsZero() && (f.alarm.IsZero() || m.wake.Before(f.alarm)) {
		f.alarm = m.wake
		f.Clock.SetAlarm(f.alarm)
	}
	m.changed.broadcast()
	f.changed.broadcast()
}

func (f *Fleet) touchAll() {
	for _, m := range f.order {
		f.touch(m)
	}
}

// nudge touches m soon. It is for callers that hold a lock of their own.
func (f *Fleet) nudge(m *member) {
	if m.nudged.Swap(true) {
		return
	}
	go func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		m.nudged.Store(false)
		f.touch(m)
	}()
}

// ring answers the alarm. After a step back, every deadline is worked out again.
func (f *Fleet) ring() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.Clock.Now()
	stepped := f.alarm.IsZero() || now.Before(f.alarm)
	var due []*member
	f.alarm = time.Time{}
	for _, m := range f.order {
		if stepped || !m.wake.IsZero() && !m.wake.After(now) {
			due = append(due, m)
		} else {
			f.alarm = earliest(f.alarm, m.wake)
		}
	}
	f.Clock.SetAlarm(f.alarm)
	for _, m := range due {
		f.touch(m)
	}
}

// unlocked runs slow work without the lock. Anything may have changed when it returns.
func (f *Fleet) unlocked(work func()) {
	f.mu.Unlock()
	defer f.mu.Lock()
	work()
}

// signal wakes all that wait for the next change. It is guarded by Fleet.mu.
type signal struct{ next chan struct{} }

func (s *signal) broadcast() {
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// await releases the lock until done holds or ctx ends.
func (f *Fleet) await(ctx context.Context, s *signal, done func() bool) error {
	for !done() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.next == nil {
			s.next = make(chan struct{})
		}
		next := s.next
		f.unlocked(func() {
			select {
			case <-next:
			case <-ctx.Done():
			}
		})
	}
	return nil
}

func (f *Fleet) find(name string) (*member, error) {
	if m := f.members[name]; m != nil && !m.removing {
		return m, nil
	}
	var names []string
	for _, m := range f.listed() {
		names = append(names, m.name)
	}
	unknown := problem.Newf(api.CodeUnknownHarness, "no harness is named %q", name)
	if nearest, ok := config.Nearest(name, names); ok {
		return nil, unknown.Fix("did you mean " + nearest + "?")
	}
	return nil, unknown.Fix("see what there is: harness list")
}

// listed is the members that listings and --all cover.
func (f *Fleet) listed() []*member {
	listed := make([]*member, 0, len(f.order))
	for _, m := range f.order {
		if !m.removing && m.Scope != scopeOnDemand {
			listed = append(listed, m)
		}
	}
	return listed
}
