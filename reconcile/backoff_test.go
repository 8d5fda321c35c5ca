package reconcile

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"harness/internal/api"
	"harness/systemd/systemdtest"
)

func TestAnEndlessRetryIsCappedAndRecoversAlone(t *testing.T) {
	r := newRig(t, monday, `
[harness.app]
harness = "generic"
args = ["-c", "test -e mended && exec sleep 600; exit 1"]
max_retries = 0
enabled = true
`)
	nextTry := func() time.Duration {
		var h api.Harness
		systemdtest.Eventually(t, "a next try", func() bool { h = r.look("app"); return h.NextRetryInMS > 0 })
		if h.State != api.Degraded {
			t.Errorf("it is %s while it waits", h.State)
		}
		return time.Duration(h.NextRetryInMS) * time.Millisecond
	}
	for r.clock.Now().Sub(monday) < 2*time.Minute {
		r.advance(nextTry())
	}
	if wait := nextTry(); wait != maxBackoff {
		t.Errorf("the wait has grown to %s", wait)
	}
	r.must(os.WriteFile(filepath.Join(r.layout.Home, "mended"), nil, 0o600))
	r.advance(maxBackoff)
	systemdtest.Eventually(t, "its process", func() bool { return r.look("app").PID != 0 })
	r.advance(time.Minute)
	r.awaitLabel("app", "running")
}
