package ledger

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func at(text string) time.Time { return must(time.Parse(time.RFC3339, text)) }

// sampleRuns is what testdata/v1 holds, newest first. Neither may ever change.
func sampleRuns() []Run {
	return []Run{{
		Harness: "nightly", ID: 13, Seq: 43, Kind: OneShot, Trigger: TriggerWebhook, Source: "webhook.ci", EventID: "d-1",
		Outcome: Skipped, Reason: ReasonOverlap, Coalesced: 2, StartedAt: at("2026-03-01T12:00:00Z"),
	}, {
		Harness: "nightly", ID: 12, Seq: 42, Kind: OneShot, Trigger: TriggerSchedule, Window: at("2026-03-01T12:00:00Z"),
		Outcome: Success, StartedAt: at("2026-03-01T12:00:00Z"), EndedAt: at("2026-03-02T00:30:00Z"), DurationMS: 45_000_000,
		ExitCode: new(0), Denied: []string{"Bash"}, CPUMS: 8100, MemoryPeakBytes: 314572800,
		Model: "large", Models: []Model{{"large", "acme", 900}}, Tokens: &Tokens{1200, 900, 40000, 0},
		Cost: new(0.42), CostSource: CostRecorded, ModelCalls: 6, Errors: map[string]int{"overload": 1},
		UsageComplete: new(true), Sessions: []Session{{ID: "5f0c", Adapter: "claude-code"}},
	}, {
		Harness: "web/api", ID: 1, Seq: 41, Kind: Resident, Trigger: TriggerAutostart, Outcome: Running, StartedAt: at("2026-03-01T12:00:00Z"),
	}}
}

func TestOpensVersion1Sample(t *testing.T) {
	l := open(t, copyOfDir(t, "testdata/v1"), &clock{})
	equal(t, "runs", must(l.Query(Query{})), sampleRuns())
	equal(t, "id after a pruned run", finish(l, "retired", Success).ID, 10)
}

// Lines without first_seq carry only the fields that they change, as stump-wtf/harness writes them.
func TestOpensPartialLines(t *testing.T) {
	want := []Run{{
		Harness: "nightly", ID: 5, Seq: 14, Kind: OneShot, Trigger: TriggerManual,
		Outcome: Skipped, Reason: ReasonOverlap, Coalesced: 1, StartedAt: at("2026-10-20T00:00:05Z"),
	}, {
		Harness: "nightly", ID: 4, Seq: 10, Kind: OneShot, Trigger: TriggerWebhook, Source: "webhook.ci",
		Outcome: Skipped, Reason: ReasonOverlap, Coalesced: 2, StartedAt: at("2026-10-19T23:59:00Z"),
	}, {
		Harness: "web/api", ID: 1, Seq: 9, Kind: Resident, Trigger: TriggerAutostart, Outcome: Running, StartedAt: at("2026-10-19T23:58:10Z"),
	}, {
		Harness: "nightly", ID: 3, Seq: 8, Kind: OneShot, Trigger: TriggerSchedule, Outcome: Failed, ExitCode: new(2),
		StartedAt: at("2026-10-19T23:58:00Z"), EndedAt: at("2026-10-20T00:01:00Z"), DurationMS: 180000,
		Log: "/home/ops/.local/state/harness/jobs/nightly/3.log", Model: "small", Tokens: &Tokens{Input: 10, Output: 5},
		UsageComplete: new(false), Cost: new(0.25), CostSource: CostRecorded,
	}, {
		Harness: "old", ID: 41, Seq: 7, Outcome: Success, ExitCode: new(0),
		StartedAt: at("2026-10-18T23:59:30Z"), EndedAt: at("2026-10-19T00:00:30Z"), DurationMS: 60000,
	}}
	dir := copyOfDir(t, "testdata/partial")
	for range 2 { // the second time from the checkpoint
		l := open(t, dir, &clock{})
		equal(t, "runs", must(l.Query(Query{})), want)
		equal(t, "failed", must(l.Query(Query{Harnesses: []string{"nightly"}, Outcomes: []Outcome{Failed}, Triggers: []Trigger{TriggerSchedule}})), want[3:4])
		equal(t, "summary", l.Summary("nightly"), Summary{5, &want[0], 1})
		equal(t, "broken lines", brokenLines(l), 1)
		check(l.Close())
	}

	l := open(t, dir, &clock{})
	want[2].Outcome = Interrupted
	check(l.End(want[2]))
	equal(t, "next seq", finish(l, "old", Success).Seq, 18)
	equal(t, "after writing", must(must(OpenReadOnly(dir)).Query(Query{BeforeSeq: 18})), want)
}

func TestSkipsWhatIsNotALine(t *testing.T) {
	dir := t.TempDir()
	good := `{"v":1,"seq":1,"type":"decided","at":"2026-03-01T00:00:00Z","harness":"job","run_id":1,"outcome":"missed"}`
	lines := []string{
		strings.Repeat("\x00", 200_000), "[]", "", good + "\r", good,
		`{"v":2,"seq":30,"type":"opened","harness":"job","run_id":8}`,
	}
	check(os.WriteFile(filepath.Join(dir, "2026-03-01.jsonl"), []byte(strings.Join(lines, "\n")), 0o600))
	check(os.WriteFile(filepath.Join(dir, "notes.jsonl"), []byte("mine"), 0o600))
	l := open(t, dir, &clock{})
	equal(t, "broken lines", brokenLines(l), 3)
	equal(t, "next seq", finish(l, "job", Success).Seq, 31)
	equal(t, "runs", names(must(l.Query(Query{}))), []string{"job:9 success", "job:1 missed"})
}

func FuzzDayFile(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*/*.jsonl")) {
		f.Add(must(os.ReadFile(path)))
	}
	dir, c := f.TempDir(), &clock{}
	f.Fuzz(func(t *testing.T, data []byte) {
		check(os.WriteFile(dayOf(c.now()).path(dir), data, 0o600))
		before := must(must(OpenReadOnly(dir)).Query(Query{}))
		l := must(Open(dir, Options{Now: c.now}))
		l.hurried = true // no checkpoint
		next := must(l.Begin(Run{Harness: "nightly"}))
		crash(l)
		for _, run := range before {
			if run.Seq >= next.Seq || run.Harness == next.Harness && run.ID >= next.ID {
				t.Fatalf("%+v does not come after %+v", next, run)
			}
		}
		equal(t, "runs", must(must(OpenReadOnly(dir)).Query(Query{})), append([]Run{next}, before...))
	})
}
