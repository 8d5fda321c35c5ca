package reconcile

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/schedule"
	"harness/ledger"
)

// monday is 2027-01-04, 12:00 UTC.
var monday = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestDecide(t *testing.T) {
	for name, test := range map[string]struct {
		wanted want
		unit   unitFacts
		step   step
	}{
		"a cue comes before all else":        {wantProgram, unitFacts{Cued: true, Callers: true, Stale: true}, stepCollect},
		"a caller is checked before use":     {wantProgram, unitFacts{Callers: true, Up: true}, stepVet},
		"a stopped harness is still defined": {wantDown, unitFacts{Stale: true}, stepDefine},
		"down and wanted down":               {wantDown, unitFacts{}, rest},
		"an unwanted launcher is refused":    {wantDown, unitFacts{Up: true, Launcher: true}, stepStop},
		"an unwanted program is stopped":     {wantDown, unitFacts{Spawned: true}, stepStop},
		"a stray is stopped even if wanted":  {wantProgram, unitFacts{Up: true, Stray: true}, stepStop},
		"a program outlives its definition":  {wantProgram, unitFacts{Up: true, Spawned: true, Stale: true}, rest},
		"a launcher does not":                {wantProgram, unitFacts{Up: true, Launcher: true, Stale: true}, stepStop},
		"start":                              {wantProgram, unitFacts{}, stepStart},
		"wait for the launcher":              {wantProgram, unitFacts{Up: true}, rest},
		"spawn":                              {wantProgram, unitFacts{Up: true, Launcher: true}, stepSpawn},
		"backoff holds the launcher":         {wantWaiting, unitFacts{Up: true, Launcher: true}, rest},
		"backoff brings the unit up":         {wantWaiting, unitFacts{}, stepStart},
		"but only once":                      {wantWaiting, unitFacts{Tried: true}, rest},
	} {
		if got := decide(test.wanted, test.unit); got != test.step {
			t.Errorf("%s: step %d, want %d", name, got, test.step)
		}
	}
}

func TestBackoffGrowsAndClears(t *testing.T) {
	var history crashes
	var delays []time.Duration
	now := monday
	for range 10 {
		history = history.after(now, now.Add(time.Millisecond), false)
		delay := history.delay(0)
		delays, now = append(delays, delay/time.Second), now.Add(delay)
	}
	if diff := cmp.Diff([]time.Duration{0, 0, 1, 2, 4, 8, 16, 30, 30, 30}, delays); diff != "" {
		t.Error(diff)
	}
	if history.exhausted(5) {
		t.Error("clean exits led to giving up")
	}
	if history = history.after(now, now.Add(11*time.Second), true); history.flapping() || history.delay(7*time.Second) != 7*time.Second {
		t.Errorf("still flapping after staying up: %+v", history)
	}
}

func TestGivingUp(t *testing.T) {
	var history crashes
	fail := func(lived time.Duration) { history = history.after(monday, monday.Add(lived), true) }
	for range 5 {
		fail(time.Minute)
	}
	if history.exhausted(5) {
		t.Error("gave up before the fifth retry")
	}
	if fail(time.Minute); !history.exhausted(5) || history.exhausted(0) {
		t.Errorf("the sixth slow failure ends five retries, and never none: %+v", history)
	}
	if fail(6 * time.Minute); history.Streak != 1 {
		t.Errorf("a failure after a long run is the first, got %d", history.Streak)
	}
}

func TestDueWindows(t *testing.T) {
	at := func(d time.Duration) time.Time { return monday.Add(d) }
	for _, text := range []string{"TZ=UTC 0 * * * *", "@every 1h"} {
		cron := must(schedule.ParseCron(text))
		for name, test := range map[string]struct {
			now, current time.Time
			late         span
		}{
			"not yet":           {now: at(59 * time.Minute)},
			"stepped back":      {now: at(-5 * time.Hour)},
			"on time":           {now: at(61 * time.Minute), current: at(time.Hour)},
			"just late":         {now: at(61*time.Minute + time.Second), late: span{at(time.Hour), at(time.Hour), 1}},
			"a long sleep":      {now: at(210 * time.Minute), late: span{at(time.Hour), at(3 * time.Hour), 3}},
			"waking on the dot": {now: at(3 * time.Hour), late: span{at(time.Hour), at(2 * time.Hour), 2}, current: at(3 * time.Hour)},
		} {
			late, current := dueWindows(cron, monday, test.now)
			if diff := cmp.Diff(test.late, late); diff != "" || !current.Equal(test.current) {
				t.Errorf("%s, %s: current %v\n%s", text, name, current, diff)
			}
		}
	}
}

func TestAdmit(t *testing.T) {
	closed := must(schedule.ParseHours("TZ=UTC 20:00-22:00"))
	later := monday.Add(time.Hour)
	for name, test := range map[string]struct {
		standing standing
		want     []api.Hold
	}{
		"nothing in the way":  {standing{Runs: 9, Cost: 9}, nil},
		"a lease opens hours": {standing{Hours: closed, LeaseUntil: later}, nil},
		"until it ends":       {standing{Hours: closed, LeaseUntil: monday}, []api.Hold{api.HoldHours}},
		"one run is left":     {standing{Runs: 2, MaxRuns: 3}, nil},
		"the fleet's cap":     {standing{FleetCost: 5, FleetMaxCost: 5}, []api.Hold{api.HoldBudget}},
		"an override lifts only the budget": {
			standing{Override: true, Runs: 3, MaxRuns: 3, Release: later}, []api.Hold{api.HoldQuota},
		},
		"all, in order": {
			standing{Draining: true, Hours: closed, Release: later, ModelHold: true, Cost: 6, MaxCost: 5},
			[]api.Hold{api.HoldDrain, api.HoldHours, api.HoldQuota, api.HoldModel, api.HoldBudget},
		},
	} {
		var got []api.Hold
		for _, held := range admit(test.standing, monday) {
			got = append(got, held.Reason)
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestCloseEnds(t *testing.T) {
	deadline := monday.Add(time.Minute)
	for name, test := range map[string]struct {
		seen agent.State
		at   time.Time
		why  string
	}{
		"no session":        {agent.State{}, time.Time{}, closedByUnavailable},
		"mid-turn":          {agent.State{Attributed: true, TurnMarkers: true, LastEvent: monday.Add(-time.Hour)}, deadline, closedByCap},
		"turn ended":        {agent.State{Attributed: true, TurnMarkers: true, TurnEnded: true, LastEvent: monday}, monday.Add(10 * time.Second), closedByTurn},
		"no markers, quiet": {agent.State{Attributed: true, LastEvent: monday.Add(-2 * time.Minute)}, monday, closedByQuiet},
		"no markers, busy":  {agent.State{Attributed: true, LastEvent: monday}, deadline, closedByCap},
	} {
		if at, why := closeEnds(deadline, test.seen); !at.Equal(test.at) || why != test.why {
			t.Errorf("%s: %s at %v", name, why, at)
		}
	}
}

func TestJudge(t *testing.T) {
	job, resident := &config.Harness{Prompt: "go"}, &config.Harness{}
	failed, killed := launch.Exit{Code: 1}, launch.Exit{Code: -1, Signal: "SIGKILL"}
	limit := agent.State{Limit: &agent.Limit{Rule: "429", Count: 1}}
	denied := agent.State{Result: &agent.Result{Denied: []string{"Write"}}}
	for name, test := range map[string]struct {
		def     *config.Harness
		asked   *order
		exit    launch.Exit
		seen    agent.State
		outcome ledger.Outcome
		reason  string
	}{
		"exit 0":                    {job, nil, launch.Exit{}, agent.State{}, ledger.Success, ""},
		"exit 1":                    {job, nil, failed, agent.State{}, ledger.Failed, ""},
		"an order names it":         {job, &order{Outcome: ledger.TimedOut}, killed, agent.State{}, ledger.TimedOut, ""},
		"an error result at exit 0": {job, nil, launch.Exit{}, agent.State{Result: &agent.Result{Error: true}}, ledger.Failed, ledger.ReasonAgentError},
		"reaped after its result":   {job, &order{}, killed, agent.State{Result: &agent.Result{}}, ledger.Success, ""},
		"denials are only shown":    {job, nil, launch.Exit{}, denied, ledger.Success, ""},
		"unless they are to fail":   {&config.Harness{FailOnDenied: true}, nil, launch.Exit{}, denied, ledger.Failed, ledger.ReasonDenied},
		"a one-shot parks at once":  {job, nil, failed, limit, ledger.QuotaParked, ""},
		"a resident does not":       {resident, nil, failed, limit, ledger.Failed, ""},
		"exit 0 never parks":        {job, nil, launch.Exit{}, limit, ledger.Success, ""},
		"out of memory":             {resident, nil, launch.Exit{Code: -1, Signal: "SIGKILL", OOMKills: 1}, agent.State{}, ledger.Failed, ledger.ReasonOutOfMemory},
		"only a child was":          {resident, nil, launch.Exit{OOMKills: 1}, agent.State{}, ledger.Success, ""},
		"a pin needs a witness":     {&config.Harness{Prompt: "go", ModelPin: &config.ModelPin{}}, nil, launch.Exit{}, agent.State{}, ledger.ModelUnattested, ""},
	} {
		if got := judge(test.def, test.asked, test.exit, test.seen, ""); got.Outcome != test.outcome || got.Reason != test.reason {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
