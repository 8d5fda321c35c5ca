package metrics

import (
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/notify"
	"harness/ledger"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// expect takes whole lines without the prefix; one that starts with "!" must not begin any line.
func expect(t *testing.T, m *Metrics, lines ...string) {
	t.Helper()
	text := must(m.Text())
	for _, line := range lines {
		if absent, ok := strings.CutPrefix(line, "!"); ok && strings.Contains(text, "\n"+prefix+absent) {
			t.Errorf("has %s", absent)
		} else if !ok && !strings.Contains(text, "\n"+prefix+line+"\n") {
			t.Errorf("lacks %s", line)
		}
	}
}

func busyDaemon() *Metrics {
	at := time.Unix(1000, 0)
	m := New(Inputs{
		Harnesses: func() []api.Harness {
			return []api.Harness{
				{
					Name: "a", Adapter: "work", Agent: "codex", State: api.Starting, RunID: 2, Schedule: "@daily", NextRun: at, ParkedUntil: at, LastSuccessfulCallAt: at,
					Usage:  &api.Usage{CPUMS: 500, MemoryBytes: 4096},
					Budget: &api.Budget{RunsToday: 1, MaxRunsPerDay: 5, CostTodayUSD: new(0.5), DailyCostUSD: 2},
				},
				{Name: "b", Adapter: "command", State: api.Degraded, RestartCount: 3},
			}
		},
		Sources: func() []api.Source {
			return []api.Source{
				{Source: "channel.sb", Kind: "channel", State: "backoff", Reconnects: 2, LastEvent: at, Counters: map[string]int64{"fired": 4}},
				{Source: "webhook.off", Kind: "webhook", State: "disabled"},
			}
		},
		Notices:  func() map[notify.Outcome]int64 { return map[notify.Outcome]int64{{Event: "failed", Result: "ok"}: 1} },
		Observer: func() agent.Stats { return agent.Stats{Events: 7, ParseErrors: map[string]int64{"codex": 2}} },
		Daemon:   func() Daemon { return Daemon{LedgerBytes: 10, FeedDropped: map[string]int64{"api": 0}} },
	})
	m.Observe(api.Event{Kind: api.EventStateChanged, Name: "a", To: api.Running})
	m.ObserveRun(ledger.Run{
		Harness: "a", ID: 1, Kind: ledger.OneShot, Trigger: ledger.TriggerSchedule, Outcome: ledger.TimedOut, EndedAt: at, DurationMS: 30_000,
		CPUMS: 2000, Tokens: &ledger.Tokens{Output: 9}, Cost: new(0.25), CostSource: ledger.CostPriced,
	})
	m.ObserveRun(ledger.Run{Harness: "a", Outcome: ledger.Skipped, Reason: ledger.ReasonTemplateUnresolved, EndedAt: at})
	for _, e := range []agent.Event{
		{Kind: agent.KindTool, Action: agent.ActionExec, CallID: "1", Target: "/usr/bin/git push", Time: time.Now()},
		{Kind: agent.KindToolResult, CallID: "1", Error: true},
		{Kind: agent.KindTool, Ambiguous: true},
		{Kind: agent.KindMark, Action: agent.ActionError, Class: agent.ErrorOther, Summary: "Request timed out"},
		{Kind: agent.KindMark, Action: agent.ActionError, Class: agent.ErrorOther},
	} {
		m.ObserveAgent("a", e)
	}
	return m
}

func TestKnownZerosAreThereAndUnknownsAreNot(t *testing.T) {
	expect(t, busyDaemon(),
		`harness_state{harness="a",state="running"} 1`, `harness_state{harness="a",state="failed"} 0`, `harness_state{harness="b",state="flapping"} 1`,
		`restarts_total{harness="b"} 3`, `state_transitions_total{harness="a",to="running"} 1`, `scheduled_next_run_timestamp{harness="a"} 1000`,
		`scheduled_runs_total{harness="a",outcome="failure"} 1`, `scheduled_runs_total{harness="a",outcome="success"} 0`,
		`run_duration_seconds_bucket{harness="a",kind="oneshot",le="10"} 0`, `run_duration_seconds_bucket{harness="a",kind="oneshot",le="30"} 1`,
		`run_duration_seconds_count{harness="a",kind="oneshot"} 1`, `run_tokens_total{harness="a",type="output"} 9`,
		`run_cost_usd_total{harness="a",source="priced"} 0.25`, `template_render_failures_total{harness="a",reason="unresolved"} 1`,
		`model_calls_total{harness="a",outcome="success"} 1`, `model_call_errors_total{class="timeout",harness="a"} 1`,
		`model_call_errors_total{class="quota",harness="a"} 0`, `model_call_errors_unclassified_total{harness="a"} 1`,
		`agent_program_calls_total{harness="a",outcome="error",program="git"} 1`, `session_active{harness="a"} 1`,
		`cpu_seconds_total{harness="a"} 2.5`, `memory_bytes{harness="a"} 4096`,
		`trigger_source_up{kind="channel",source="channel.sb"} 0`, `trigger_events_total{outcome="fired",source="channel.sb"} 4`,
		`notify_deliveries_total{event="failed",result="ok"} 1`, `observer_events_delivered_total 7`, `observer_items_ambiguous_total 1`,
		`observer_parse_errors_total{adapter="codex"} 2`, `!observer_last_scan_timestamp`, `metrics_collection_errors_total{collector="daemon"} 0`,
		`!model_calls_total{harness="b"`, `!memory_bytes{harness="b"`, `!run_tokens_total{harness="b"`, `!trigger_source_up{kind="webhook"`,
		`!budget_daemon_cost_today_usd`, `!runs_concurrency_limit`,
	)
}

func TestHarnessesPastFiftyShareALabelWhoseCountersNeverFall(t *testing.T) {
	var fleet []api.Harness
	m := New(Inputs{Harnesses: func() []api.Harness { return fleet }})
	for i := range 53 {
		fleet = append(fleet, api.Harness{Name: strconv.Itoa(i), State: api.Running, Failures: i})
		m.ObserveRun(ledger.Run{Harness: strconv.Itoa(52 - i), Kind: ledger.Resident, Outcome: ledger.Failed})
	}
	const otherRuns = `runs_total{harness="__other__",kind="resident",outcome="failed"} 3`
	expect(t, m, otherRuns, `harness_state{harness="__other__",state="running"} 3`, `consecutive_failures{harness="__other__"} 52`,
		`consecutive_failures{harness="49"} 49`, `metrics_harnesses_overflowed 3`)
	fleet = append(fleet[1:52], api.Harness{Name: "new"})
	expect(t, m, otherRuns, `!consecutive_failures{harness="0"}`, `consecutive_failures{harness="new"} 0`, `metrics_harnesses_overflowed 2`)
}

func TestProgramNamesHoldNoArgument(t *testing.T) {
	for command, want := range map[string]string{
		"TOKEN=secret go test": "go", `bash -lc 'cd app && make'`: "make", `KEY="two words" curl`: "other", "$(x)": "other", "": "other",
	} {
		if got := programOf(command); got != want {
			t.Errorf("%q is %q", command, got)
		}
	}
}

func TestExpositionAndAlertsAreSound(t *testing.T) {
	text := must(busyDaemon().Text())
	for _, problem := range must(promlint.New(strings.NewReader(text)).Lint()) {
		t.Errorf("%s: %s", problem.Metric, problem.Text)
	}
	const alerts = "../../packaging/alerts.yml"
	for _, name := range regexp.MustCompile(`harness_\w+`).FindAllString(string(must(os.ReadFile(alerts))), -1) {
		if !strings.Contains(text, "# TYPE "+name+" ") {
			t.Errorf("an alert reads %s, which does not exist", name)
		}
	}
	t.Run("promtool", func(t *testing.T) {
		if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
			t.Skip("promtool is not installed")
		}
		for _, args := range [][]string{{"check", "metrics"}, {"check", "rules", alerts}} {
			command := exec.Command("promtool", args...)
			command.Stdin = strings.NewReader(text)
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v: %v\n%s", args, err, output)
			}
		}
	})
}

func TestListener(t *testing.T) {
	m, log := busyDaemon(), slog.New(slog.DiscardHandler)
	for _, address := range []string{":10229", "0.0.0.0:10229", "[::]:10229", "host.example:10229"} {
		if _, err := tokenFor(address, ""); err == nil {
			t.Errorf("%s needs no token", address)
		}
	}
	tokenFile := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(tokenFile, []byte("\ufeffhunter22\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := must(m.Listen("127.0.0.1:0", tokenFile, log))
	defer server.Close()
	for credential, want := range map[string]int{"": 401, "Bearer hunter2": 401, "bearer hunter22": 200} {
		request := must(http.NewRequest(http.MethodGet, "http://"+server.Addr+"/metrics", nil))
		request.Header.Set("Authorization", credential)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%q: %d", credential, response.StatusCode)
		}
	}
	for _, address := range []string{"", "off", server.Addr} {
		if none := must(m.Listen(address, "", log)); none.Addr != "" {
			t.Errorf("%q listens on %s", address, none.Addr)
		}
	}
}
