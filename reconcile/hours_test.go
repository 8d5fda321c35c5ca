package reconcile

import (
	"os"
	"strings"
	"testing"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
)

const office = `
[harness.app]
harness = "command"
argv = ["sleep", "600"]
enabled = true
operating_hours = "TZ=UTC Mon-Fri 09:00-13:00"
`

func TestHoursHoldAResidentAndKeepItsIntent(t *testing.T) {
	r := newRig(t, monday, office)
	if h := r.awaitLabel("app", "running"); !h.InHours || !h.HoursNext.Equal(monday.Add(time.Hour)) {
		t.Errorf("in hours: %+v", h)
	}
	r.advance(time.Hour)
	if h := r.awaitLabel("app", "off-hours"); !h.Enabled || h.RestartCount != 0 || !h.HeldUntil.Equal(monday.Add(21*time.Hour)) {
		t.Errorf("held: %+v", h)
	}
	if log := string(must(os.ReadFile(r.layout.Log("app")))); !strings.Contains(log, "graceful close unavailable") {
		t.Errorf("the log does not say why it stopped at once:\n%s", log)
	}
	r.downUntil(monday.Add(2 * time.Hour))
	r.awaitLabel("app", "off-hours")
	r.clock.set(monday.Add(21 * time.Hour))
	r.awaitRecords("app", "autostart:cancelled:hours release:running")

	// Opening starts only what was held.
	must(r.Stop(r.context(), api.LifecycleRequest{Name: "app"}))
	r.advance(12 * time.Hour)
	r.advance(12 * time.Hour)
	r.awaitRecords("app", "autostart:cancelled:hours release:cancelled:operator")
}

func TestALeaseRunsOutOrDissolves(t *testing.T) {
	r := newRig(t, monday, office)
	r.awaitLabel("app", "running")
	if _, err := r.Start(r.context(), api.LifecycleRequest{Name: "app", For: time.Hour}); !problem.Is(err, api.CodeBadRequest) {
		t.Errorf("--for in hours: %v", err)
	}
	r.advance(2 * time.Hour)
	r.awaitLabel("app", "off-hours")
	if h := must(r.Start(r.context(), api.LifecycleRequest{Name: "app"})).Harness; !h.LeaseUntil.Equal(monday.Add(3 * time.Hour)) {
		t.Errorf("the default lease: %+v", h)
	}
	r.downUntil(monday.Add(150 * time.Minute))
	r.awaitLabel("app", "running")
	r.advance(30 * time.Minute)
	r.awaitRecords("app", "autostart:cancelled:hours lease:interrupted:shutdown autostart:cancelled:hours")

	pid := must(r.Start(r.context(), api.LifecycleRequest{Name: "app", For: 48 * time.Hour})).Harness.PID
	r.clock.set(monday.Add(21 * time.Hour))
	if h := r.look("app"); h.PID != pid || !h.LeaseUntil.IsZero() {
		t.Errorf("after opening: %+v", h)
	}
	r.advance(4 * time.Hour)
	r.awaitLabel("app", "off-hours")
	r.reload(office[:strings.Index(office, "operating_hours")])
	r.awaitLabel("app", "running")
}

func TestADrainLetsNothingNewStart(t *testing.T) {
	r := newRig(t, monday, office)
	pid := r.awaitLabel("app", "running").PID
	if _, err := r.Drain(r.context(), api.DrainRequest{Wait: true, Timeout: time.Millisecond}); !problem.Is(err, api.CodeDrainTimeout) {
		t.Errorf("waiting on a busy harness: %v", err)
	}
	if _, err := r.Restart(r.context(), api.LifecycleRequest{Name: "app"}); !problem.Is(err, api.CodeDraining) || r.awaitLabel("app", "draining").PID != pid {
		t.Errorf("restart: %v", err)
	}
	r.must(must(os.FindProcess(pid)).Kill())
	must(r.Drain(r.context(), api.DrainRequest{Wait: true}))
	r.awaitLabel("app", "drained")
	must(r.Undrain(r.context(), api.DrainRequest{}))
	r.awaitRecords("app", "autostart:failed release:running")
}
