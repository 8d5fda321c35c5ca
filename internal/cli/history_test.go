package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"harness/internal/api"
	"harness/internal/paths"
	"harness/ledger"
)

// leftBehind is the state of a daemon that is gone: four runs of two harnesses, and a log.
func leftBehind(t *testing.T) {
	scripted(t)
	t.Setenv("HARNESS_SOCKET", filepath.Join(t.TempDir(), "absent"))
	layout, err := paths.FromEnv()
	if err != nil {
		t.Fatal(err)
	}
	records, err := ledger.Open(layout.Ledger(), ledger.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer records.Close()
	now := time.Now()
	for _, run := range []ledger.Run{
		{Harness: "nightly", Trigger: ledger.TriggerSchedule, Outcome: ledger.Success, StartedAt: now.Add(-72 * time.Hour), EndedAt: now, DurationMS: 2000, ExitCode: new(0),
			Model: "large", Tokens: &ledger.Tokens{Input: 1000, Output: 500, CacheRead: 9}, Cost: new(0.5), CostSource: ledger.CostPriced, CPUMS: 850, MemoryPeakBytes: 42 << 20},
		{Harness: "nightly", Trigger: ledger.TriggerManual, Outcome: ledger.Failed, EndedAt: now, DurationMS: 4000, ExitCode: new(3),
			Tokens: &ledger.Tokens{Input: 7}, Cost: new(0.0), CostSource: ledger.CostUnknown, Detail: "bad \x1b[2Jnews"},
		{Harness: "nightly", Trigger: ledger.TriggerManual, Outcome: ledger.Skipped, Reason: ledger.ReasonTemplateUnresolved, MissingPath: "run.source"},
	} {
		if _, err := records.Decide(run); err != nil {
			t.Fatal(err)
		}
	}
	if _, err = records.Begin(ledger.Run{Harness: "web", Trigger: ledger.TriggerAutostart}); err == nil {
		err = os.MkdirAll(filepath.Dir(layout.Log("web")), 0o700)
	}
	if err == nil {
		err = os.WriteFile(layout.Log("web"), []byte("one\ntwo\nthree\n"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestHistoryVerbsReadTheFilesWithNoDaemon(t *testing.T) {
	leftBehind(t)
	spaces, stamp := regexp.MustCompile(` +`), regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`)
	for line, want := range map[string]string{
		"runs": `HARNESS RUN TRIGGER OUTCOME STARTED DURATION EXIT WHY
web 1 autostart running? T — —
nightly 3 manual skipped T — — template_unresolved
 run #3 skipped: template_unresolved ({{run.source}} has no value for a manual run)
nightly 2 manual failed T 4s 3 bad news
`,
		"runs --since 7d --outcome success,failed --wide": `HARNESS RUN TRIGGER OUTCOME STARTED DURATION EXIT MODEL TOKENS COST CPU MEMORY TODO WHY
nightly 2 manual failed T 4s 3 — 7 ? — — — bad news
nightly 1 schedule success T 2s 0 large 1,500 $0.50 priced 850ms 42 MiB —
`,
		"runs --harness nightly --until 2d": "HARNESS RUN TRIGGER OUTCOME STARTED DURATION EXIT WHY\nnightly 1 schedule success T 2s 0\n",
		"runs web":                          "RUN TRIGGER OUTCOME STARTED DURATION EXIT WHY\n1 autostart running? T — —\n",
		"runs --trigger schedule":           "no runs match in the last 24 hours\n",
		"runs --trigger webhook --json":     "[]\n",
		"stats": `HARNESS RUNS SKIPPED SUCCESS P50 P95 TOKENS COST
nightly 2 1 50% 2s 4s 1,507 $0.50+?
web 1 0 — — — —
`,
		"logs web -n 2":      "two\nthree\n",
		"logs web --grep ^o": "one\n",
	} {
		got := invoke(t.Context(), strings.Fields(line)...)
		got.stdout = spaces.ReplaceAllString(stamp.ReplaceAllString(got.stdout, "T"), " ")
		got.want(t, 0, want, "the daemon is not running")
	}

	var page api.RunsPage
	err := json.Unmarshal([]byte(invoke(t.Context(), "runs", "nightly", "--limit", "2", "--json").stdout), &page)
	if err != nil || page.Name != "nightly" || len(page.Runs) != 2 || page.OldestSeq != 2 {
		t.Errorf("one harness's history: %+v, %v", page, err)
	}
	for line, want := range map[string]string{
		"runs --outcome faild": "timed_out",
		"runs --limit 0":       "1 to 1000",
		"runs --since soon":    "36h",
		"stats --by week":      "harness, day, model",
		"logs web --grep (":    "missing closing",
	} {
		invoke(t.Context(), strings.Fields(line)...).want(t, exitUsage, "", want)
	}
	invoke(t.Context(), "logs", "wbe").want(t, exitFailure, "", "unknown_harness")
	invoke(t.Context(), "logs", "web", "--run", "9").want(t, exitFailure, "", "unknown_run")
}

func TestFollowedLogsResumeWithoutRepeating(t *testing.T) {
	tails := []string{"b\nc\n", "a\nb\nc\nd\nspinner 1\n", "a\nb\nc\nd\nspinner 2\ne\n"}
	var calls atomic.Int32
	api.FollowLogs.Handle(scripted(t), func(_ context.Context, _ api.LogsRequest, send func(api.LogsReply) error) error {
		n := int(calls.Add(1))
		err := send(api.LogsReply{Text: tails[n-1]})
		if n < len(tails) {
			panic(http.ErrAbortHandler) // as a daemon that dies
		}
		return err
	})
	invoke(t.Context(), "logs", "web", "-f").want(t, 0, "b\nc\nd\nspinner 1\nspinner 2\ne\n", "waiting for the daemon")
}
