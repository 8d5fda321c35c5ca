package reconcile

import (
	"os"
	"strings"
	"testing"
	"time"

	"harness/internal/api"
)

const hourly = `
[harness.job]
harness = "command"
argv = ["true"]
schedule = "TZ=UTC 0 * * * *"
`

func TestEachWindowFiresOnceWhateverTheClockDoes(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly)
	r.clock.set(monday.Add(time.Hour + timerGrace))
	first := r.awaitRecords("job", "schedule:success")[0]
	if !first.Window.Equal(monday.Add(time.Hour)) {
		t.Errorf("window %v", first.Window)
	}

	r.clock.set(monday) // a step back, and through the same window again
	r.clock.set(monday.Add(time.Hour + timerGrace))
	if next := r.look("job").NextRun; !next.Equal(monday.Add(2 * time.Hour)) {
		t.Errorf("next run %v", next)
	}

	r.clock.set(monday.Add(4*time.Hour + 30*time.Minute)) // a suspend
	missed := r.awaitRecords("job", "schedule:success schedule:missed*3")[1]
	if !missed.FirstWindow.Equal(monday.Add(2*time.Hour)) || !missed.Window.Equal(monday.Add(4*time.Hour)) {
		t.Errorf("missed %v to %v", missed.FirstWindow, missed.Window)
	}

	r.downUntil(monday.Add(6*time.Hour + 30*time.Second))
	r.awaitRecords("job", "schedule:success schedule:missed*3 schedule:missed schedule:success")
}

func TestCatchUpIsOneRun(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly+"catch_up = true")
	r.downUntil(monday.Add(5*time.Hour + 30*time.Minute))
	r.awaitRecords("job", "catch_up:success*5")
	r.downUntil(monday.Add(8 * time.Hour))
	r.awaitRecords("job", "catch_up:success*5 schedule:success*3")
}

func TestCatchUpWaitsForTheNetworkButNotForEver(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly+"catch_up = true")
	r.offline.Store(true)
	r.downUntil(monday.Add(90 * time.Minute))
	r.advance(20 * time.Second)
	if h := r.look("job"); h.Queued != 1 || len(r.records("job")) != 0 {
		t.Errorf("it did not wait: %+v", h)
	}
	r.offline.Store(false)
	r.advance(time.Second)
	r.awaitRecords("job", "catch_up:success")

	r.offline.Store(true)
	r.downUntil(monday.Add(210 * time.Minute))
	r.downUntil(r.clock.Now().Add(time.Second)) // the waiting run keeps the windows that it stands for
	r.advance(networkPatience)
	r.awaitRecords("job", "catch_up:success catch_up:success*2")
}

func TestAWindowIsNotRepeatedWhenItsMarkWasLost(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly)
	r.must(r.save())
	before := must(os.ReadFile(r.layout.StateFile()))
	r.clock.set(monday.Add(time.Hour + timerGrace))
	r.awaitRecords("job", "schedule:success")
	r.shutDown()
	r.must(os.WriteFile(r.layout.StateFile(), before, 0o600))
	r.boot()
	r.clock.set(monday.Add(2*time.Hour + timerGrace))
	r.awaitRecords("job", "schedule:success schedule:success")
}

func TestAnEditedScheduleHasNoBacklogAndAKeptOneKeepsItsPhase(t *testing.T) {
	every := strings.Replace(hourly, "TZ=UTC 0 * * * *", "@every 90m", 1)
	r := newRig(t, monday.Add(30*time.Minute), hourly)
	r.reload(strings.Replace(hourly, "0 * * * *", "15 12 * * *", 1)) // earlier today
	if next := r.look("job").NextRun; !next.Equal(monday.Add(24*time.Hour + 15*time.Minute)) {
		t.Errorf("next run %v", next)
	}
	r.reload(every)
	r.advance(time.Hour)
	r.reload(every + `description = "edited"`)
	r.downUntil(r.clock.Now().Add(time.Minute))
	r.clock.set(monday.Add(2*time.Hour + timerGrace))
	if window := r.awaitRecords("job", "schedule:success")[0].Window; !window.Equal(monday.Add(2 * time.Hour)) {
		t.Errorf("window %v", window)
	}
}

func TestTheSkippedHourStillRunsAndTheRepeatedOneRunsOnce(t *testing.T) {
	spring, autumn := time.Date(2027, 3, 28, 0, 0, 0, 0, time.UTC), time.Date(2027, 10, 31, 0, 0, 0, 0, time.UTC)
	r := newRig(t, spring, strings.Replace(hourly, "UTC 0 *", "Europe/Berlin 30 2", 1))
	r.clock.set(spring.Add(90*time.Minute + timerGrace)) // 03:30 summer time
	r.awaitRecords("job", "schedule:success")
	r.clock.set(autumn)
	r.clock.set(autumn.Add(30*time.Minute + timerGrace))
	r.awaitRecords("job", "schedule:success schedule:missed*216 schedule:success")
	if next := r.look("job").NextRun; !next.Equal(autumn.Add(25*time.Hour + 30*time.Minute)) {
		t.Errorf("next run %v", next)
	}
}

func TestStopDisarmsAndOnlyStartRearms(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly)
	job := api.LifecycleRequest{Name: "job"}
	must(r.Stop(r.context(), job))
	r.clock.set(monday.Add(time.Hour + timerGrace))
	r.clock.set(monday.Add(2*time.Hour + timerGrace))
	must(r.Trigger(r.context(), api.TriggerRequest{Name: "job"}))
	r.awaitRecords("job", "schedule:skipped:disarmed*2 manual:success")
	r.downUntil(r.clock.Now())
	r.awaitLabel("job", "disarmed")
	must(r.Start(r.context(), job))
	r.awaitLabel("job", "armed")
	r.clock.set(monday.Add(3*time.Hour + timerGrace))
	r.awaitRecords("job", "schedule:skipped:disarmed*2 manual:success manual:success schedule:success")
}

func TestTheDaysRunsAreCappedAcrossARestart(t *testing.T) {
	r := newRig(t, monday.Add(time.Minute), hourly+"max_runs_per_day = 1\ncatch_up = true\n[budget]\nday_starts = \"TZ=UTC 14:30\"")
	r.clock.set(monday.Add(time.Hour + timerGrace))
	r.awaitRecords("job", "schedule:success")
	r.downUntil(monday.Add(2 * time.Hour))
	r.awaitRecords("job", "schedule:success schedule:skipped:budget")
	r.awaitLabel("job", "over-budget")
	r.advance(30 * time.Minute)
	r.awaitRecords("job", "schedule:success schedule:skipped:budget catch_up:success")
}
