package history

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/ledger"
)

// world is a real ledger and real files, and a stand-in for the daemon's screens.
type world struct {
	*History
	t      *testing.T
	screen []string
	events int64
}

func (w *world) Known(name string) bool   { return name == "new" }
func (w *world) Unlogged(string) []string { return w.screen }
func (w *world) TraceURL() string         { return "https://traces.example/{trace_id}" }

func newWorld(t *testing.T) *world {
	w, layout := &world{t: t}, paths.New(t.TempDir(), t.TempDir(), "")
	records := must(ledger.Open(layout.Ledger(), ledger.Options{}))
	t.Cleanup(func() { _ = records.Close() })
	w.History = New(layout, records, w)
	return w
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) job(agent string) ledger.Run {
	run := must(w.ledger.Begin(ledger.Run{Harness: "job", Kind: ledger.OneShot, Agent: agent, Trigger: ledger.TriggerManual}))
	run.Log = w.path(run, paths.RunLog)
	return run
}

func (w *world) end(run ledger.Run, outcome ledger.Outcome) {
	run.Outcome = outcome
	check(w.ledger.End(run))
}

func write(path, text string) {
	writer := logs.Writer{Path: path}
	defer writer.Close()
	must(writer.Prepare(time.Now()))
	check(writer.Write([]byte(text), time.Now()))
}

func (w *world) act(run ledger.Run, events ...agent.Event) {
	for _, e := range events {
		w.events++
		e.Seq, e.ID, e.Time = w.events, fmt.Sprint("e", w.events), time.Now()
		write(w.path(run, paths.RunActivity), string(must(json.Marshal(e)))+"\n")
	}
}

func reads(file string) agent.Event {
	return agent.Event{Kind: agent.KindTool, Action: agent.ActionRead, Target: file}
}

func (w *world) logs(in api.LogsRequest) api.LogsReply { return must(w.Logs(w.t.Context(), in)) }

func (w *world) ids(in api.RunsRequest) (ids []int64) {
	for _, run := range must(w.Runs(w.t.Context(), in)).Runs {
		ids = append(ids, run.ID)
	}
	return ids
}

func texts(reply api.LogsReply) (lines []string) {
	for _, e := range reply.Entries {
		lines = append(lines, strings.Join(strings.Fields(e.Text), " "))
	}
	return lines
}

// follower collects what FollowLogs sends.
type follower struct {
	t    *testing.T
	mu   sync.Mutex
	text string
	done chan error
}

func (w *world) follow(in api.LogsRequest) *follower {
	f := &follower{t: w.t, done: make(chan error, 1)}
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	w.t.Cleanup(func() { cancel(); running.Wait() })
	running.Go(func() {
		f.done <- w.FollowLogs(ctx, in, func(reply api.LogsReply) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.text += reply.Text
			return nil
		})
	})
	return f
}

func (f *follower) until(want string) string {
	f.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		f.mu.Lock()
		text := f.text
		f.mu.Unlock()
		if strings.Contains(text, want) {
			return text
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("never saw %q in %q", want, text)
		}
	}
}

func TestRunsArePagedAndDecorated(t *testing.T) {
	w := newWorld(t)
	held := w.job("")
	write(held.Log, "still going\n")
	for range 24 {
		run := w.job("")
		write(run.Log, "output\n")
		run.Sessions = []ledger.Session{{ID: "s", TraceID: "a/b"}}
		w.end(run, ledger.Success)
	}
	member := filepath.Join(w.layout.RunDir("job"), "2.member", "1.log")
	write(member, "of a project called job\n")
	check(w.PruneRunFiles("job", 2))

	page := must(w.Runs(t.Context(), api.RunsRequest{Names: []string{"job"}}))
	equal(t, "default limit", len(page.Runs), 20)
	equal(t, "trace", page.Runs[0].TraceURL, "https://traces.example/a%2Fb")
	equal(t, "kept and pruned", []bool{page.Runs[1].HasLog, page.Runs[1].LogPruned, page.Runs[2].HasLog, page.Runs[2].LogPruned}, []bool{true, false, false, true})
	equal(t, "next page", w.ids(api.RunsRequest{Names: []string{"job"}, BeforeSeq: page.OldestSeq}), []int64{5, 4, 3, 2, 1})
	equal(t, "an open run's and others' files", logs.Exists(held.Log) && logs.Exists(member), true)
	equal(t, "a pruned run", w.logs(api.LogsRequest{Name: "job", Run: 2}).Notices, []string{prunedNotice(ledger.Run{ID: 2})})
	equal(t, "a harness that never ran", w.ids(api.RunsRequest{Names: []string{"new"}}), nil)
	if _, err := w.Runs(t.Context(), api.RunsRequest{Names: []string{"nope"}}); !problem.Is(err, api.CodeUnknownHarness) {
		t.Errorf("an unknown harness: %v", err)
	}
}

func TestSearchLooksInRecordsAndFilesButNotInSecrets(t *testing.T) {
	w := newWorld(t)
	first, second, third := w.job(""), w.job("codex"), w.job("")
	first.Detail = "the Login page is down"
	w.end(first, ledger.Failed)
	w.act(second, agent.Event{Kind: agent.KindMark, Action: agent.ActionUserMessage, Text: "Fix the LOGIN bug (a.k.a. #7)"})
	write(third.Log, "login ok\nAPI_TOKEN=hunter2hunter2\n")
	for text, want := range map[string][]int64{"login": {3, 2, 1}, "(a.k.a.": {2}, "job:3": {3}, "hunter2": nil} {
		equal(t, text, w.ids(api.RunsRequest{Search: text}), want)
	}
}

func TestSearchFindsRunsThatHaveOnlyTheirRecord(t *testing.T) {
	w := newWorld(t)
	for _, detail := range []string{"Disk FULL", `said "no"`, "ÉCHEC", "nothing"} {
		must(w.ledger.Decide(ledger.Run{Harness: "Job", Outcome: ledger.Failed, Detail: detail}))
	}
	for text, want := range map[string][]int64{"k full": {1}, `"NO"`: {2}, "échec": {3}, "job:4": {4}, "outcome": nil} {
		equal(t, text, w.ids(api.RunsRequest{Search: text}), want)
	}
}

func TestSearchFindsTheSameOnceRunsAreDigested(t *testing.T) {
	w := newWorld(t)
	must(w.ledger.Decide(ledger.Run{Harness: "Rare", Outcome: ledger.Failed, Detail: "ÉCHEC", Sessions: []ledger.Session{{ID: "Abc-1"}}}))
	w.end(w.job(""), ledger.Success)
	logged := w.job("")
	write(logged.Log, "only in the log\n")
	w.end(logged, ledger.Success)
	for giveUp := time.Now().Add(time.Minute); len(must(filepath.Glob(w.layout.Ledger()+"/index/*.digest"))) == 0; {
		if w.end(w.job(""), ledger.Success); time.Now().After(giveUp) {
			t.Fatal("no digest was written")
		}
	}
	for text, want := range map[string][]int64{"échec": {1}, "aBC-": {1}, "RARE": {1}, "re:": {1}, "rare:1": {1}, "THE LOG": {2}, "nowhere": nil} {
		equal(t, text, w.ids(api.RunsRequest{Search: text}), want)
	}
}

func TestStats(t *testing.T) {
	w := newWorld(t)
	start := time.Now().Add(-time.Minute)
	for i := range int64(100) {
		run := ledger.Run{Harness: "a", Outcome: ledger.Success, StartedAt: start, EndedAt: start, DurationMS: 100 - i}
		switch {
		case i < 20:
			run.Outcome = ledger.Cancelled
		case i < 40:
			run.Outcome, run.Tokens, run.Cost = ledger.TimedOut, &ledger.Tokens{Output: 2}, new(0.25)
			run.Models = []ledger.Model{{Model: "small", OutputTokens: 1}, {Model: "large", OutputTokens: 5}}
		}
		must(w.ledger.Decide(run))
	}
	must(w.ledger.Decide(ledger.Run{Harness: "a", Outcome: ledger.Skipped, Coalesced: 3, StartedAt: start}))
	must(w.ledger.Decide(ledger.Run{Harness: "a", Outcome: ledger.Failed, StartedAt: start.AddDate(0, 0, -8)}))
	must(w.ledger.Begin(ledger.Run{Harness: "b", Agent: "codex", StartedAt: start}))

	series := func(last int) []int { return append(make([]int, seriesLength-1), last) }
	equal(t, "by harness", must(w.Stats(t.Context(), api.StatsRequest{})), []api.StatsRow{
		{Key: "a", Runs: 100, Succeeded: 60, Failed: 20, Skipped: 3, SuccessRate: new(0.75), P50MS: new(int64(50)), P95MS: new(int64(95)),
			Tokens: &ledger.Tokens{Output: 40}, Cost: new(5.0), Series: series(100)},
		{Key: "b", Runs: 1, CostUnknown: 1, Series: series(1)},
	})
	models, days := must(w.Stats(t.Context(), api.StatsRequest{By: api.ByModel})), must(w.Stats(t.Context(), api.StatsRequest{By: api.ByDay}))
	equal(t, "by model", fmt.Sprint(models[1].Key, ":", models[1].Runs), "large:20")
	equal(t, "by day", fmt.Sprint(days[0].Key, ":", days[0].Series[start.Hour()]), start.Format(time.DateOnly)+":101")
}

func TestLogsAddTheScreenAndAreSafe(t *testing.T) {
	w := newWorld(t)
	write(w.layout.Log("web"), "one\n\x1b]0;title\x07two password=hunter2hunter2\n")
	w.screen = []string{"three", "$ \x1b[2J"}
	equal(t, "tail", w.logs(api.LogsRequest{Name: "web", Lines: 3}).Text, "two password=[REDACTED]\nthree\n$ \n")
	equal(t, "grep", w.logs(api.LogsRequest{Name: "web", Grep: "e$"}).Text, "one\nthree\n")

	write(filepath.Join(w.layout.State, "outside.log"), "private\n")
	if _, err := w.Logs(t.Context(), api.LogsRequest{Name: "../outside"}); !problem.Is(err, api.CodeUnknownHarness) {
		t.Errorf("a name that leaves the logs: %v", err)
	}
}

func TestFollowRepeatsNoLineFromTheScreenOrAcrossRotation(t *testing.T) {
	w := newWorld(t)
	path := w.layout.Log("web")
	write(path, "one\n")
	w.screen = []string{"two", "50%"}
	f := w.follow(api.LogsRequest{Name: "web"})
	f.until("50%")
	write(path, "two\n100%\n")
	f.until("100%")
	check(os.Rename(path, strings.TrimSuffix(path, ".log")+"-20260301T120000.000.log"))
	write(path, "two\nend\n")
	equal(t, "followed", f.until("end"), "one\ntwo\n50%\n100%\ntwo\nend\n")
}

func TestFollowingARunEndsWithItAndRepeatsExactly(t *testing.T) {
	for _, kind := range []string{"", "codex"} {
		w := newWorld(t)
		run := w.job(kind)
		emit := func(word string) {
			if write(run.Log, word+"\n"); kind != "" {
				w.act(run, reads(word))
			}
		}
		in := api.LogsRequest{Name: "job", Run: run.ID, Lines: api.AllLines}
		live := w.follow(in)
		emit("first")
		live.until("first")
		w.end(w.job(kind), ledger.Failed) // not the run being followed
		emit("last")
		w.end(run, ledger.Success)
		check(<-live.done)
		again := w.follow(in)
		check(<-again.done)
		equal(t, "followed again", again.until("last"), live.until("last"))
		equal(t, "lines", strings.Count(live.text, "\n"), map[string]int{"": 2, "codex": 4}[kind])
	}
}

func TestAResidentsRunIsCutOutOfItsLog(t *testing.T) {
	w := newWorld(t)
	path := w.layout.Log("web")
	var want []string
	for id := 1; id <= 3; id++ {
		run := must(w.ledger.Begin(ledger.Run{Harness: "web", Kind: ledger.Resident, Log: path}))
		text := fmt.Sprintf("%slife %d\n%s", logs.Note(time.Now(), fmt.Sprintf("run %d started (restart): pid 7", id)), id,
			logs.Note(time.Now(), fmt.Sprintf("run %d ended: failed, exit 1", id)))
		write(path, text)
		w.end(run, ledger.Failed)
		want = append(want, text)
	}
	for i, text := range want {
		equal(t, "share", w.logs(api.LogsRequest{Name: "web", Run: int64(i + 1)}).Text, text)
	}
}

func TestActivityView(t *testing.T) {
	w := newWorld(t)
	earlier := w.job("codex")
	w.act(earlier, reads("old.go"))
	w.end(earlier, ledger.Success)

	run := w.job("codex")
	write(run.Log, "stderr\n")
	idle := w.logs(api.LogsRequest{Name: "job"})
	equal(t, "no activity", idle.NoAgentActivity && !strings.Contains(idle.Text, "stderr") && strings.HasSuffix(idle.Notices[0], "--raw"), true)

	w.act(run, reads("a.go\x1b[2J --token hunter2hunter2"), agent.Event{Kind: agent.KindUsage},
		agent.Event{Kind: agent.KindSession, Action: agent.ActionSession, Session: "s2", Summary: "s2", Ambiguous: true, Claimants: []string{"job", "twin"}},
		agent.Event{Kind: agent.KindMark, Action: agent.ActionResult, Summary: "success", Text: "All\ndone"})
	run.ExitCode = new(0)
	w.end(run, ledger.Success)
	write(w.layout.Log("job"), string(logs.Note(time.Now().Add(time.Second), "flapping: next try in 1s")))
	must(w.ledger.Decide(ledger.Run{Harness: "job", Outcome: ledger.Skipped}))

	reply := w.logs(api.LogsRequest{Name: "job"})
	equal(t, "entries", texts(reply), []string{
		"state run 2 started (manual)", "read a.go --token [REDACTED]", "result success All done", "exited run 2 success: exit 0", "flapping flapping: next try in 1s",
	})
	equal(t, "claimants", reply.Excluded[0].Claimants, []string{"job", "twin"})
	if encoded := string(must(json.Marshal(reply))); strings.Contains(encoded, "hunter2") || strings.Contains(encoded, `\u001b`) {
		t.Errorf("not safe to show: %s", encoded)
	}
	equal(t, "ambiguous", texts(w.logs(api.LogsRequest{Name: "job", Run: 2, IncludeAmbiguous: true, Grep: "s2"})), []string{"session (ambiguous) s2"})
	equal(t, "grep across runs", texts(w.logs(api.LogsRequest{Name: "job", Grep: `\.go`})), []string{"read old.go", "read a.go --token [REDACTED]"})
	equal(t, "raw", w.logs(api.LogsRequest{Name: "job", Run: 2, Raw: true}).Text, "stderr\n")

	f := w.follow(api.LogsRequest{Name: "job", Lines: 1})
	f.until("flapping")
	next := w.job("codex")
	w.act(next, reads("new.go"))
	f.until("new.go")
	write(w.layout.Log("job"), string(logs.Note(time.Now(), "held: off hours")))
	f.until("held")
	w.end(next, ledger.Cancelled)
	equal(t, "lines followed", strings.Count(f.until("run 4 cancelled"), "\n"), 5)
}

func TestAStreamWithNoActivityFileIsRendered(t *testing.T) {
	w := newWorld(t)
	run := w.job("")
	stream := w.path(run, paths.RunStream)
	write(stream, `{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","id":"t","name":"Read","input":{"file_path":"main.go"}}]}}`+"\n")
	write(run.Log, "a warning\n")
	w.end(run, ledger.Success)
	equal(t, "activity", texts(w.logs(api.LogsRequest{Name: "job"}))[1], "read main.go")
	equal(t, "raw", w.logs(api.LogsRequest{Name: "job", Run: 1, Raw: true}).Text,
		"==> "+stream+" <==\nread     main.go\n\n==> "+run.Log+" <==\na warning\n")

	check(os.WriteFile(stream, []byte(`{"x":"`+strings.Repeat("y", 2*maxStreamLine)+"\"}\n"), 0o600))
	equal(t, "an unreadable line is cut", len(must(w.renderStream(run))[0]), maxStreamLine+len("…\n"))
}

func TestNotesKeepTheirSideOfARunsEnd(t *testing.T) {
	w := newWorld(t)
	run := w.job("codex")
	w.end(run, ledger.Cancelled)
	at := time.Now()
	for _, text := range []string{"the turn has ended; stopping", "run 1 ended: cancelled", "it is parked"} {
		write(w.layout.Log("job"), string(logs.Note(at, text)))
	}
	equal(t, "entries", texts(w.logs(api.LogsRequest{Name: "job"}))[1:], []string{"state the turn has ended; stopping", "exited run 1 cancelled", "state it is parked"})
}
