package reconcile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/systemd/systemdtest"
)

// Agents stamp their records with the real time, so these tests start their clock there.

// awaitSeen waits until the fleet has acted on what an agent reported.
func (r *rig) awaitSeen(name, what string, holds func(agent.State) bool) {
	r.t.Helper()
	systemdtest.Eventually(r.t, name+" to be "+what, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		m := r.members[name]
		return m.running() && m.Run.granted && holds(m.seen)
	})
}

// steer sets the words that the stand-in begins its next turns with.
func (r *rig) steer(words string) {
	r.must(os.WriteFile(filepath.Join(r.layout.Home, "words"), []byte(words), 0o600))
}

func (r *rig) fireNow(name string) {
	r.t.Helper()
	_, err := r.Trigger(r.context(), api.TriggerRequest{Name: name})
	r.must(err)
}

func (r *rig) wantNotices(event config.NotifyEvent, want int) {
	r.t.Helper()
	if got := r.noticed(event); got != want {
		r.t.Errorf("%d %s notices, want %d", got, event, want)
	}
}

const steeredJob = `
[harness.job]
harness = "claude-code"
prompt = "go"
schedule = "0 0 29 2 *"
env = { AGENTTEST_SCRIPT = "<words" }
`

func sleeper(name, keys string) string {
	return fmt.Sprintf("[harness.%s]\nharness = \"command\"\nargv = [\"sleep\", \"600\"]\nenabled = true\n%s\n", name, keys)
}

func TestAGracefulStopWaitsForTheTurnAndItsSubagent(t *testing.T) {
	r := newRig(t, time.Now(), "[harness.chat]\nharness = \"claude-code\"\nargs = [\"@subagent=done\"]\nenabled = true\n")
	r.awaitSeen("chat", "past its answer", func(s agent.State) bool { return s.Usage.Calls == 1 && s.Activity == agent.Working })
	stopped := make(chan error)
	go func() {
		_, err := r.Stop(r.context(), api.LifecycleRequest{Name: "chat", Graceful: true})
		stopped <- err
	}()
	r.awaitLabel("chat", "closing")
	r.advance(10 * time.Minute)
	if h := r.look("chat"); h.Label() != "closing" {
		t.Fatalf("with a subagent at work: %+v", h)
	}
	r.must(os.WriteFile(filepath.Join(r.layout.Home, "done"), nil, 0o600))
	r.must(<-stopped)
	if end := r.awaitRecords("chat", "autostart:cancelled:operator")[0].DrainEnd; end != closedByTurn {
		t.Errorf("the close ended by %q", end)
	}
}

func TestAParkReleasesItsGroupOneByOne(t *testing.T) {
	const group = "quota_group = \"team\"\n"
	r := newRig(t, time.Now(), sleeper("a", group)+sleeper("b", group)+steeredJob+group)
	r.awaitLabel("a", "running")
	r.awaitLabel("b", "running")
	r.steer("@limit=2h")
	r.fireNow("job")
	r.awaitLabel("a", "parked")
	until := r.awaitLabel("b", "parked").ParkedUntil
	r.clock.set(until)
	r.awaitRecords("a", "autostart:quota_parked release:running")
	r.awaitRecords("b", "autostart:quota_parked")
	r.advance(releaseGap)
	r.awaitRecords("b", "autostart:quota_parked release:running")
	r.advance(releaseGap)
	if h := r.awaitLabel("job", "armed"); h.Failures != 0 {
		t.Errorf("after the park: %+v", h)
	}
	r.wantNotices(config.NotifyParked, 1)
}

func TestParksDoubleUntilACallGetsThrough(t *testing.T) {
	r := newRig(t, time.Now(), steeredJob+`quota_backoff_max = "45m"`)
	park := func(want time.Duration) {
		t.Helper()
		r.steer("@limit")
		r.fireNow("job")
		if got := r.awaitLabel("job", "parked").ParkedUntil.Sub(r.clock.Now()); got != want {
			t.Fatalf("parked for %s, want %s", got, want)
		}
		r.advance(want)
		r.awaitLabel("job", "armed")
	}
	park(15 * time.Minute)
	park(30 * time.Minute)
	park(45 * time.Minute)
	r.steer("")
	r.fireNow("job")
	r.awaitRecords("job", strings.Repeat("manual:quota_parked ", 3)+"manual:success")
	park(15 * time.Minute)
}

func TestAnAgentIsLeftToRetryForAWhile(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"our patience ends": time.Hour, "its timeout does": 3 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, time.Now(), steeredJob+fmt.Sprintf("timeout = %q", timeout))
			r.steer("@retry=3 @stall")
			r.fireNow("job")
			r.awaitSeen("job", "retrying", func(s agent.State) bool { return s.Limit != nil && s.Limit.Count == 3 })
			r.advance(2 * time.Minute)
			r.awaitRecords("job", "manual:running")
			r.advance(min(timeout-2*time.Minute, retryPatience))
			r.awaitRecords("job", "manual:quota_parked")
			r.awaitLabel("job", "parked")
		})
	}
}

func TestAnExpiredLoginIsTriedAgainWithoutAnotherNotice(t *testing.T) {
	r := newRig(t, time.Now(), steeredJob)
	r.steer("@login")
	for _, wait := range []time.Duration{15 * time.Minute, 30 * time.Minute} {
		r.fireNow("job")
		r.awaitLabel("job", "parked")
		r.advance(wait)
		r.awaitLabel("job", "armed")
	}
	r.wantNotices(config.NotifyLoginExpired, 1)
}

func TestAResidentIsHeldForTheDayItsCostIsSpent(t *testing.T) {
	r := newRig(t, time.Now(), fmt.Sprintf(`
[harness.chat]
harness = "claude-code"
args = ["@tokens=1000000 @cost=3"]
enabled = true
daily_cost_usd = 2

[budget]
day_starts = "TZ=UTC %s"
prices.claude-test = { input_per_mtok = 0, output_per_mtok = 3 }
`, time.Now().UTC().Add(12*time.Hour).Format("15:04")))
	r.awaitLabel("chat", "closing")
	r.advance(5 * time.Minute)
	if run := r.awaitRecords("chat", "autostart:budget_exceeded:daily_cost_usd")[0]; run.DrainEnd != closedByTurn || costOf(run) != 3 {
		t.Errorf("closed: %+v", run)
	}
	held := r.awaitLabel("chat", "over-budget")
	r.wantNotices(config.NotifyOverBudget, 1)
	r.clock.set(held.HeldUntil)
	r.awaitRecords("chat", "autostart:budget_exceeded:daily_cost_usd release:running")
}

func TestTheFleetsCapHoldsAllWithOneNotice(t *testing.T) {
	r := newRig(t, time.Now(), sleeper("a", "")+sleeper("b", "")+steeredJob+"[budget]\ndaily_cost_usd = 5\n")
	r.awaitLabel("a", "running")
	r.awaitLabel("b", "running")
	r.steer("@cost=6")
	r.fireNow("job")
	for _, name := range []string{"a", "b", "job"} {
		r.awaitLabel(name, "over-budget")
	}
	r.wantNotices(config.NotifyOverBudget, 1)

	r.stop()
	r.boot()
	if _, err := r.Trigger(r.context(), api.TriggerRequest{Name: "job"}); err == nil {
		t.Error("a new daemon refunded the day")
	}
	r.wantNotices(config.NotifyOverBudget, 1)
}

func TestStallRestartsGiveUpAfterFive(t *testing.T) {
	r := newRig(t, time.Now(), sleeper("app", "restart = \"no\"\nstall_timeout = \"10m\"\nstall_action = \"restart\""))
	records := "autostart:"
	for range maxStallRestarts {
		r.awaitRecords("app", records+"running")
		r.advance(10 * time.Minute)
		records += "stalled restart:"
	}
	r.awaitRecords("app", records+"running")
	r.advance(10 * time.Minute)
	r.advance(time.Hour)
	r.awaitRecords("app", records+"running")
	r.wantNotices(config.NotifyStalled, maxStallRestarts+1)
}

const quietCrush = `
[adapter.quiet]
extends = "crush"
executable = "/bin/sh"
args = ["-c", "exec sleep 600"]

[harness.app]
harness = "quiet"
enabled = true
`

// failCrushTurn adds a session to crush's store, whose one turn failed on context size.
func (r *rig) failCrushTurn() string {
	path := filepath.Join(r.layout.Home, ".crush", "crush.db")
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	db := must(sqlite3.Open(path))
	r.must(db.BusyTimeout(systemdtest.Patience)) // the daemon may be reading it
	r.must(db.Exec(fmt.Sprintf(`BEGIN;
		CREATE TABLE sessions (id, parent_session_id, created_at, cost, updated_at);
		CREATE TABLE messages (id, session_id, created_at, role, model, provider, parts);
		INSERT INTO sessions VALUES ('s1', NULL, %[1]d, 0, %[1]d);
		INSERT INTO messages VALUES ('m1', 's1', %[1]d, 'assistant', 'm', 'p',
			'[{"type":"finish","data":{"reason":"error","message":"prompt is too long"}}]');
		COMMIT`, time.Now().Unix()+1)))
	r.must(db.Close())
	return path
}

func TestASessionThatOutgrewTheModelIsRotated(t *testing.T) {
	r := newRig(t, time.Now(), quietCrush)
	r.awaitLabel("app", "running")
	store := r.failCrushTurn()
	systemdtest.Eventually(t, "a stalled session", func() bool { return r.look("app").SessionStalled })
	r.advance(contextWindow)
	r.awaitRecords("app", "autostart:replaced:session_rotated restart:running")
	if archived := must(filepath.Glob(store + "*")); len(archived) != 1 || !strings.Contains(archived[0], ".archived-") {
		t.Errorf("the store is now %q", archived)
	}
	r.wantNotices(config.NotifySessionRotated, 1)
}

func TestACapIsNotLeftToAnAmbiguousSession(t *testing.T) {
	r := newRig(t, time.Now(), quietCrush+"daily_cost_usd = 1\n[harness.twin]\nharness = \"quiet\"\nenabled = true\n")
	r.awaitLabel("app", "running")
	r.awaitLabel("twin", "running")
	r.failCrushTurn()
	r.awaitRecords("app", "autostart:failed:unenforceable")
	r.awaitLabel("app", "failed")
	r.awaitRecords("twin", "autostart:running")
}
