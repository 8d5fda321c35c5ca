package reconcile

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"harness/internal/api"
	"harness/internal/launch"
	"harness/systemd/systemdtest"
)

func (r *rig) awaitFile(name string) {
	r.t.Helper()
	systemdtest.Eventually(r.t, name, func() bool {
		_, err := os.Stat(filepath.Join(r.layout.Home, name))
		return err == nil
	})
}

func TestAStopThatCrossesTheEndOfPreRunStands(t *testing.T) {
	r := newRig(t, monday, hourly+`pre_run = ["sh", "-c", "touch began; until [ -e go ]; do sleep 0.01; done"]`)
	must(r.Trigger(r.context(), api.TriggerRequest{Name: "job"}))
	r.awaitFile("began")
	func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		m := r.members["job"]
		r.must(r.await(r.context(), &m.changed, func() bool { return !m.working }))
		r.must(os.WriteFile(filepath.Join(r.layout.Home, "go"), nil, 0o600))
		systemdtest.Eventually(t, "the hook's exit", func() bool { return len(must(launch.Exits(r.layout, m.Hook.id))) > 0 })
		m.Hook.cued = true
		r.begin(m, api.VerbStop, api.LifecycleRequest{}, author{})
	}()
	r.awaitRecords("job", "manual:cancelled:operator")
}

func TestStopWaitsForAProgramThatItsHoursAreAlreadyStopping(t *testing.T) {
	r := newRig(t, monday, `
[harness.app]
harness = "generic"
args = ["-c", "trap '' TERM; touch began; exec sleep 600"]
enabled = true
stop_grace = "1s"
operating_hours = "TZ=UTC 09:00-13:00"
`)
	r.awaitFile("began")
	r.advance(time.Hour)
	if h := must(r.Stop(r.context(), api.LifecycleRequest{Name: "app"})).Harness; h.State != api.Stopped {
		t.Errorf("stop returned while it was %s", h.State)
	}
}

func TestWindowsThatPassUnseenWhileDisarmedAreAllCounted(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly)
	must(r.Stop(r.context(), api.LifecycleRequest{Name: "job"}))
	r.downUntil(monday.Add(3*time.Hour + 30*time.Minute))
	r.awaitRecords("job", "schedule:skipped:disarmed*3")
}

func TestIntentOutlastsABootWithNoConfig(t *testing.T) {
	const app = `
[harness.app]
harness = "command"
argv = ["sleep", "600"]
enabled = true
`
	r := newRig(t, monday, app)
	must(r.Stop(r.context(), api.LifecycleRequest{Name: "app"}))
	r.load("")
	r.downUntil(monday)
	r.downUntil(monday)
	r.reload(app)
	if r.look("app").Enabled {
		t.Error("a harness that was stopped by hand has started")
	}
}

func TestAVerbThatIsAskedAgainDoesNotUndoALaterOne(t *testing.T) {
	r := newRig(t, monday, `
[harness.app]
harness = "command"
argv = ["sleep", "600"]
`)
	restart, stop := api.LifecycleRequest{Name: "app", Key: "first"}, api.LifecycleRequest{Name: "app", Key: "second"}
	must(r.Restart(r.context(), restart))
	must(r.Stop(r.context(), stop))
	must(r.Stop(r.context(), stop))
	if h := must(r.Restart(r.context(), restart)).Harness; h.Enabled || h.State != api.Stopped {
		t.Errorf("it is %s again", h.State)
	}
}
