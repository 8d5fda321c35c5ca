package reconcile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"harness/internal/api"
	"harness/systemd/systemdtest"
)

func TestAWindowThatWaitsForItsQueueOutlastsTheDaemon(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), `
[queue.work]
url = "nats://127.0.0.1:1"
[harness.feed]
schedule = "TZ=UTC 0 * * * *"
enqueue = "queue.work"
`)
	for i, c := range []struct {
		down time.Duration
		want string
	}{{time.Minute, "schedule:success"}, {publishTimeout, "schedule:success schedule:failed"}} {
		r.offline.Store(true)
		r.clock.set(monday.Add(time.Duration(i+1)*time.Hour + timerGrace))
		r.shutDown()
		r.offline.Store(false)
		r.advance(c.down)
		r.boot()
		r.awaitRecords("feed", c.want)
	}
}

// The rig's Publish makes the check.
func TestARunLeavesTheLiveFileBeforeTheNextIsOnRecord(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly+`on_overlap = "queue"`)
	for range 2 {
		must(r.Trigger(r.context(), api.TriggerRequest{Name: "job"}))
	}
	r.awaitRecords("job", "manual:success manual:success")
}

func TestAHarnessThatWentWithNoDaemonLeavesNoDirectory(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly+"[harness.gone]\nharness = 'command'\nargv = ['true']\n")
	r.must(r.AwaitApplied(r.context()))
	if !r.hasUnitDir("gone") {
		t.Fatal("it never had a directory")
	}
	r.stop()
	r.load(hourly)
	r.boot()
	systemdtest.Eventually(t, "its directory to go", func() bool { return !r.hasUnitDir("gone") })
	if !r.hasUnitDir("job") {
		t.Error("the job's directory went too")
	}
}

func TestAQueuedFiringKeepsItsOverride(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly+"max_runs_per_day = 1")
	must(r.Trigger(r.context(), api.TriggerRequest{Name: "job"}))
	r.awaitRecords("job", "manual:success")
	must(r.Drain(r.context(), api.DrainRequest{}))
	must(r.Trigger(r.context(), api.TriggerRequest{Name: "job", OverBudget: true}))
	r.downUntil(monday.Add(2 * time.Minute))
	r.awaitRecords("job", "manual:success manual:success")
	r.mu.Lock()
	defer r.mu.Unlock()
	if left := r.members["job"].saved.OverBudget; len(left) > 0 {
		t.Errorf("it still keeps %v", left)
	}
}

func TestAPostRunThatHangsIsNamed(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly+`post_run = ["sh", "-c", "touch began; exec sleep 600"]`)
	must(r.Trigger(r.context(), api.TriggerRequest{Name: "job"}))
	r.awaitFile("began")
	r.advance(hookTimeout)
	if got := r.awaitRecords("job", "manual:failed:post_run_failed")[0].Detail; !strings.Contains(got, "post_run took over 10m") {
		t.Errorf("the detail is %q", got)
	}
}

func TestAProfileIsRefusedDuringAShutdown(t *testing.T) {
	r := newRig(t, monday, "[harness.a]\nharness = \"command\"\nargv = [\"true\"]\n[profile.p]\nharnesses = [\"a\"]")
	r.must(r.Shutdown(r.context(), api.ShutdownRequest{}))
	if _, err := r.UseProfile(r.context(), api.NameRequest{Name: "p"}); err == nil || r.look("a").Enabled {
		t.Errorf("got %v", err)
	}
}

func TestAProbesOutputIsMaskedBeforeItIsCut(t *testing.T) {
	script := filepath.Join(t.TempDir(), "probe")
	text := "#!/bin/sh\necho " + strings.Repeat(".", probeOutputMax-30) + " postgres://app:hunter2hunter2hunter2@db ééééé"
	if err := os.WriteFile(script, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := probe(script, environment{}, "/"); !got.OK || strings.Contains(got.Output, "hunter") || len(got.Output) > probeOutputMax {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyWhatIsPlainlyASecretIsMaskedFromAShell(t *testing.T) {
	got := InheritedSecrets([]string{
		"GIT_AUTHOR_NAME=somebody's long name", "SSH_AUTH_SOCK=/run/agent.socket", "POSTGRES_PASSWORD=postgres", "SIGNING_KEY=/proc/self/status",
		"AWS_SECRET_ACCESS_KEY=/0123456789abcdef", "PGPASSWORD=correct-horse", "gh_token=0123456789ab",
	})
	if want := []string{"/0123456789abcdef", "correct-horse", "0123456789ab"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
