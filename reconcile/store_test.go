package reconcile

import (
	"os"
	"testing"
	"time"
)

// The sample is never regenerated: every later release must open it.
func TestStateFormat1Opens(t *testing.T) {
	r := newRig(t, monday, "")
	r.shutDown()
	r.must(os.WriteFile(r.layout.StateFile(), must(os.ReadFile("testdata/state-v1.json")), 0o600))
	r.load(hourly + office + `
[harness.late]
harness = "command"
argv = ["sleep", "600"]
operating_hours = "TZ=UTC 20:00-21:00"

[harness.agent]
harness = "claude-code"
enabled = true
quota_group = "team"

[profile.days]
harnesses = ["app"]
`)
	r.boot()
	if h := r.awaitLabel("app", "stopped"); h.Enabled || h.LastIntentSource != "verb:stop" || !h.InProfile {
		t.Errorf("intent and profile: %+v", h)
	}
	if h := r.awaitLabel("late", "running"); !h.LeaseUntil.Equal(monday.Add(3 * time.Hour)) {
		t.Errorf("lease: %+v", h)
	}
	if h := r.awaitLabel("agent", "parked"); !h.ParkedUntil.Equal(monday.Add(4 * time.Hour)) {
		t.Errorf("park: %+v", h)
	}
	r.awaitRecords("job", "schedule:skipped:disarmed")
	r.awaitLabel("shop/api", "running")
}
