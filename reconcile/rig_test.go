package reconcile

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"harness/internal/agent"
	"harness/internal/agent/agenttest"
	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/notify"
	"harness/internal/paths"
	"harness/internal/trigger"
	"harness/ledger"
	"harness/systemd"
	"harness/systemd/systemdtest"
	"harness/units"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "claude" {
		agenttest.Main()
	}
	os.Exit(systemdtest.Main(m))
}

// fakeClock moves only when a test sets it.
type fakeClock struct {
	mu   sync.Mutex
	now  time.Time
	at   time.Time
	ring func()
}

func (c *fakeClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *fakeClock) SetAlarm(at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.at = at
}

func (c *fakeClock) Listen(ring func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ring = ring
}

func (c *fakeClock) Close() error {
	c.Listen(nil)
	return nil
}

// set rings only as the kernel would: for an alarm that is due, or a step back.
func (c *fakeClock) set(now time.Time) {
	c.mu.Lock()
	due, ring := now.Before(c.now) || !c.at.IsZero() && !c.at.After(now), c.ring
	c.now = now
	c.mu.Unlock()
	if due && ring != nil {
		ring()
	}
}

// rig is a fleet on a real manager, with real programs, and a clock that the test moves.
// The stand-in agent is `claude` on its PATH.
type rig struct {
	*Fleet
	t       *testing.T
	layout  paths.Layout
	manager systemd.Manager
	clock   *fakeClock
	config  *config.Config
	stop    func()
	offline atomic.Bool

	holdExits atomic.Pointer[context.Context] // the fleet hears no ExecStopPost until it is done

	told    sync.Mutex
	notices []notify.Notice
}

func newRig(t *testing.T, now time.Time, text string) *rig {
	t.Parallel()
	r := &rig{t: t, layout: systemdtest.Layout(t), manager: systemdtest.Manager(t), clock: &fakeClock{now: now}}
	r.must(os.Symlink(must(os.Executable()), filepath.Join(r.layout.Home, "claude")))
	r.load(text)
	r.boot()
	t.Cleanup(r.shutDown)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), systemdtest.Patience)
	r.t.Cleanup(cancel)
	return ctx
}

func (r *rig) load(text string) {
	r.t.Helper()
	path := filepath.Join(r.layout.Home, "harness.toml")
	r.must(os.WriteFile(path, []byte(text), 0o600))
	var err error
	r.config, err = config.Load(path, r.layout)
	r.must(err)
}

func (r *rig) reload(text string) {
	r.t.Helper()
	r.load(text)
	r.must(r.Apply(r.config))
}

// boot starts a daemon's worth of parts on the rig's files.
func (r *rig) boot() {
	log := slog.New(slog.DiscardHandler)
	options := Options{
		Layout: r.layout, Manager: r.manager, Units: units.New(r.layout, r.config.Path), Clock: r.clock, Offline: r.offline.Load, Log: log, Outside: r,
		Broker: broker.New(broker.Options{Layout: r.layout, Log: log}), Observer: agent.NewObserver(log),
		Ledger: must(ledger.Open(r.layout.Ledger(), ledger.Options{Now: r.clock.Now})),
		Spool:  must(trigger.OpenSpool(filepath.Join(r.layout.State, "spool"))),
		Env:    []string{"HOME=" + r.layout.Home, "PATH=" + r.layout.Home + ":" + os.Getenv("PATH")},
	}
	r.Fleet = New(options)
	listener := must(launch.Listen(r.layout, nil))
	r.must(r.Recover(r.context(), r.config))
	r.clock.Listen(r.ring)
	go launch.Serve(listener, helpers{r.Fleet, r})
	r.stop = func() {
		r.must(r.Close())
		options.Broker.Close()
		for _, closer := range []func() error{listener.Close, options.Observer.Close, options.Spool.Close, options.Ledger.Close} {
			r.must(closer())
		}
	}
}

// helpers is the fleet's end of the launch socket.
type helpers struct {
	*Fleet
	rig *rig
}

func (h helpers) Exited(id string) {
	if held := h.rig.holdExits.Load(); held != nil {
		<-(*held).Done()
	}
	h.Fleet.Exited(id)
}

// shutDown is `daemon stop`.
func (r *rig) shutDown() {
	r.must(r.Shutdown(r.context(), api.ShutdownRequest{}))
	r.stop()
}

// downUntil stops the daemon, moves the clock and starts it again.
func (r *rig) downUntil(now time.Time) {
	r.shutDown()
	r.clock.set(now)
	r.boot()
}

func (r *rig) advance(d time.Duration) { r.clock.set(r.clock.Now().Add(d)) }

func (r *rig) look(name string) api.Harness {
	r.t.Helper()
	h, err := r.Describe(r.context(), api.NameRequest{Name: name})
	r.must(err)
	return h
}

// awaitLabel waits for the word that `list` shows.
func (r *rig) awaitLabel(name, label string) (h api.Harness) {
	r.t.Helper()
	systemdtest.Eventually(r.t, name+" to be "+label, func() bool { h = r.look(name); return h.Label() == label })
	return h
}

// records is a harness's ledger, oldest first.
func (r *rig) records(name string) []ledger.Run {
	records := must(r.Ledger.Query(ledger.Query{Harnesses: []string{name}}))
	slices.Reverse(records)
	return records
}

// awaitRecords waits for the ledger to read as want: TRIGGER:OUTCOME[:REASON][*COUNT] for each record.
func (r *rig) awaitRecords(name, want string) []ledger.Run {
	r.t.Helper()
	var got string
	defer func() {
		if got != want {
			r.t.Logf("%s has: %s", name, got)
		}
	}()
	systemdtest.Eventually(r.t, "the records "+want, func() bool {
		var words []string
		for _, record := range r.records(name) {
			word := strings.TrimSuffix(fmt.Sprintf("%s:%s:%s", record.Trigger, record.Outcome, record.Reason), ":")
			if count := max(record.Windows, record.Coalesced); count > 1 {
				word += fmt.Sprint("*", count)
			}
			words = append(words, word)
		}
		got = strings.Join(words, " ")
		h := r.look(name)
		return got == want && (h.RunID == 0) != strings.Contains(want, "running") && h.State != api.Starting
	})
	return r.records(name)
}

func (r *rig) hasUnitDir(name string) bool {
	_, err := os.Stat(r.layout.UnitDir(paths.ID(name)))
	return err == nil
}

// noticed counts the notices of one event.
func (r *rig) noticed(event config.NotifyEvent) (count int) {
	r.told.Lock()
	defer r.told.Unlock()
	for _, notice := range r.notices {
		if notice.Event == event {
			count++
		}
	}
	return count
}

func (r *rig) Notify(notice notify.Notice) {
	r.told.Lock()
	defer r.told.Unlock()
	r.notices = append(r.notices, notice)
}

// Publish comes right after a run's first line. A daemon killed there must not have left an earlier run or
// intent in the live file, or the next one would lose the new run.
func (r *rig) Publish(event api.Event) {
	if event.Kind != api.EventRunStarted {
		return
	}
	var file liveFile
	switch data, err := os.ReadFile(r.livePath(event.Name)); {
	case err != nil || json.Unmarshal(data, &file) != nil || ledger.Trigger(event.Trigger).OnDemand():
	case file.Run != nil:
		r.t.Errorf("run %d of %s is on record, and its live file still has run %d", event.RunID, event.Name, file.Run.Record.ID)
	case !r.members[event.Name].fired() && (file.Failed || !file.Saved.Enabled):
		r.t.Errorf("run %d of %s is on record, and its live file has no intent to run", event.RunID, event.Name)
	}
}

func (*rig) RunEnded(ledger.Run)                            {}
func (*rig) SourceState(string) string                      { return "" }
func (*rig) StampTraces(*config.Harness, *ledger.Run)       {}
func (*rig) Rendered(string, bool)                          {}
func (*rig) AgentEvent(*config.Harness, int64, agent.Event) {}
func (*rig) PruneRunFiles(string, int)                      {}

func (r *rig) Enqueue(context.Context, string, string, []byte) error {
	if r.offline.Load() {
		return os.ErrDeadlineExceeded
	}
	return nil
}
