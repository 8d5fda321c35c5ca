package suite

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"harness/internal/api"
	"harness/internal/runner/runnertest"
	"harness/ledger"
)

const twoTasks = `seeds = "1-2"
[task.a]
prompt = "a {{seed}}"
check = ["pass"]
groups = ["easy"]
[task.b]
prompt = "b {{seed}}"
check = ["fail"]
`

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func options(t testing.TB) Options {
	dir := t.TempDir()
	return Options{File: write(t, dir+"/suite.toml", twoTasks), Output: dir + "/out"}
}

func play(request api.RunRequest) api.RunResult {
	result := runnertest.Ended(ledger.Success)
	if request.Argv == nil {
		result.Run.Cost, result.Run.DurationMS = new(0.1), 1000
	} else if request.Argv[0] == "fail" {
		result.Run.Outcome = ledger.Failed
	}
	return result
}

func runSuite(t testing.TB, o Options, daemon *runnertest.Daemon) (Outcome, error) {
	plan, err := Prepare(o)
	if err == nil {
		err = plan.Vet(t.Context(), daemon)
	}
	if err != nil {
		return Outcome{}, err
	}
	return plan.Run(t.Context(), daemon, func(Progress) {})
}

func TestIncludesAndSetsMerge(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/base/tasks.toml", "model = 'small'\nbudget.max_model_calls = 3\n"+twoTasks+"files = 'start'\n")
	path := write(t, dir+"/suite.toml", "model = 'large'\ninclude = ['base/tasks.toml']\n[budget]\nmax_cost_usd = 2\n[task.b]\nprompt = 'new'\n")
	s, err := Load(path, []string{"seeds=4-5,1", "system_prompt=Be brief.", "budget.max_wall_seconds=60"})
	if err != nil {
		t.Fatal(err)
	}
	b := s.task("b")
	easy, _ := s.Select([]string{"easy"})
	got := fmt.Sprintln(s.Model, s.SystemPrompt, s.Seeds, s.Budget, b.Prompt, b.Check, b.Files, b.dir, easy)
	if want := fmt.Sprintf("large Be brief. [1 4 5] {60 3 2 0} new [fail] %s/base/start %[1]s/base [a]\n", dir); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "it has no task",
		"\nmodal = 'x'":                  `suite.toml:2: modal: unknown key (did you mean "model"?)`,
		"bench = 'x'":                    "simulator",
		"include = ['suite.toml']":       "includes itself",
		"include = ['none.toml']":        "no such file",
		"seeds = [1, 1]":                 "twice",
		"seeds = []":                     "not a seed",
		"seeds = '0-9999999999'":         "limit",
		"budget.max_cost_usd = 0":        "max_cost_usd",
		"budget.max_cost_usd = nan":      "max_cost_usd",
		"[task.a]\nprompt = 'x'":         "task.a needs a prompt and a check",
		"[task.'../a']\nprompt = 'x'":    "cannot name a task",
		"[task.a]\ncheck = 'make test'":  "must be a list",
		"[[task]]\nprompt = 'x'":         "named tables",
		"tasks = ['hard']\n" + twoTasks:  `no task or group "hard"`,
		twoTasks + "files = '.'":         "within the files",
		twoTasks + "files = 'not-there'": "no such file",
	} {
		o := options(t)
		write(t, o.File, text)
		if _, err := Prepare(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheExampleLoads(t *testing.T) {
	plan, err := Prepare(Options{File: "../../packaging/examples/suite/suite.toml", Output: t.TempDir()})
	if err != nil || len(plan.Request.Episodes) != 15 {
		t.Fatalf("%+v, %v", plan, err)
	}
}

func TestResumeFromEveryPoint(t *testing.T) {
	for lives := range 16 { // a start and a wait for each of eight runs
		o, daemon := options(t), &runnertest.Daemon{Play: play}
		daemon.KillAfter(lives)
		if outcome, err := runSuite(t, o, daemon); err != nil || outcome.ExitCode != 4 {
			t.Fatalf("killed after %d calls: %+v, %v", lives, outcome, err)
		}
		daemon.KillAfter(-1)
		outcome, err := runSuite(t, Options{Output: o.Output, Resume: true}, daemon)
		if err != nil || outcome.ExitCode != 0 || outcome.Succeeded != 2 || len(daemon.Requests()) != 8 {
			t.Fatalf("killed after %d calls, there were %d runs: %+v, %v", lives, len(daemon.Requests()), outcome, err)
		}
	}
}

func TestRunsShareAnOutput(t *testing.T) {
	o, daemon := options(t), &runnertest.Daemon{Play: play}
	o.Workers = 3
	var runs sync.WaitGroup
	for _, seeds := range []string{"1-6", "4-9"} {
		mine := o
		mine.Seeds, _ = ParseSeeds(seeds)
		runs.Go(func() {
			if outcome, err := runSuite(t, mine, daemon); err != nil || outcome.Counts.Completed != 12 {
				t.Errorf("%+v, %v", outcome, err)
			}
		})
	}
	runs.Wait()
	if in, err := Inspect(o.Output); err != nil || in.Counts != (Counts{Completed: 18}) || in.RecordedCostUSD != 1.8 || len(daemon.Requests()) != 36 {
		t.Errorf("after %d runs: %+v, %v", len(daemon.Requests()), in, err)
	}
}

func TestChangedSettingsAreRefused(t *testing.T) {
	o, daemon := options(t), &runnertest.Daemon{Play: play}
	start := write(t, filepath.Dir(o.File)+"/start/file", "one")
	o.Sets = []string{"task.a.files=start"}
	if _, err := runSuite(t, o, daemon); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{{"model=x", "model"}, {"budget.max_model_calls=3", "budget"}, {"task.b.prompt=x", "task.b"}, {"sandbox=true", "sandbox"}, {"description=x", "task.a"}} {
		if c[1] == "task.a" {
			write(t, start, "two")
		}
		_, err := runSuite(t, Options{Output: o.Output, Resume: true, Seeds: []int64{9}, Sets: c[:1]}, daemon)
		if err == nil || !strings.HasSuffix(strings.TrimSuffix(err.Error(), ` (was "")`), ": "+c[1]) || len(daemon.Requests()) != 8 {
			t.Errorf("%s: %v", c[0], err)
		}
	}
}

func TestHowAnAgentEnds(t *testing.T) {
	for _, c := range []struct {
		ended  api.Run
		counts Counts
		exit   int
	}{
		{api.Run{Outcome: ledger.TimedOut}, Counts{Completed: 4}, 0},
		{api.Run{Outcome: ledger.Failed, Reason: "max_turns"}, Counts{Completed: 4}, 0},
		{api.Run{Outcome: ledger.Failed}, Counts{Error: 4}, 3},
		{api.Run{Outcome: ledger.QuotaParked}, Counts{Error: 1, Missing: 3}, 4},
		{api.Run{Outcome: ledger.Cancelled}, Counts{Incomplete: 4}, 4},
	} {
		outcome, err := runSuite(t, options(t), &runnertest.Daemon{Play: func(api.RunRequest) api.RunResult { return api.RunResult{Run: c.ended} }})
		if err != nil || outcome.Counts != c.counts || outcome.ExitCode != c.exit || outcome.Succeeded > 0 {
			t.Errorf("%s: %+v, %v", c.ended.Outcome, outcome, err)
		}
	}
}

// The sample was written with suite.json at version 2 and all else at 1. It must open in every release.
func TestOpenReleasedOutput(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v2")); err != nil {
		t.Fatal(err)
	}
	in, err := Inspect(dir)
	if err != nil {
		t.Fatal(err)
	}
	if in.Counts != (Counts{Completed: 2, Error: 1, Missing: 1}) || in.Succeeded != 1 || in.RecordedCostUSD != 0.03 || in.LastOutcome.ExitCode != 5 || in.Liveness != Unknown || len(in.Warnings) > 0 {
		t.Errorf("%+v", in.Summary)
	}
	daemon := &runnertest.Daemon{Play: play}
	outcome, err := runSuite(t, Options{File: dir + "/suite.toml", Output: dir, Resume: true}, daemon)
	if err != nil || outcome.ExitCode != 3 || len(daemon.Requests()) != 2 {
		t.Errorf("after %d runs: %+v, %v", len(daemon.Requests()), outcome, err)
	}

	write(t, episodeDir(dir, in.Episodes[0].Pair)+"/"+episodeFile, "{\"schema_version\":2}\n")
	if in, err := Inspect(dir); err != nil || in.Counts.Unreadable != 1 {
		t.Errorf("a later episode: %+v, %v", in, err)
	}
	write(t, dir+"/"+recordFile, `{"schema_version":3,"episodes":"other"}`)
	if list, err := List(dir); err != nil || len(list) != 1 || !strings.Contains(list[0].Error, "schema_version 3") {
		t.Errorf("a later suite: %+v, %v", list, err)
	}
}

func TestCompare(t *testing.T) {
	suiteOf := func(results string) *Inspection {
		in := &Inspection{}
		for i, result := range results {
			p := progress{Status: map[rune]string{'+': statusPassed, '-': statusFailed, '!': statusError}[result], CostUSD: new(0.5), DurationMS: int64(i + 1)}
			in.Episodes = append(in.Episodes, p.describe(Pair{"t", int64(i)}, ""))
		}
		return in
	}
	got := Compare([]*Inspection{suiteOf("+---------+"), suiteOf("-+++++++++!")})[1]
	near := cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) < 1e-4 })
	want := Score{Requested: 11, Completed: 10, Succeeded: 9, Errors: 1, SuccessRate: new(0.9), Interval: &[2]float64{0.5958, 0.9821},
		P50MS: new(int64(5)), P95MS: new(int64(10)), MeanCostUSD: new(0.5), CostPerSuccessUSD: new(5.0 / 9)}
	if diff := cmp.Diff(want, got.Score, near) + cmp.Diff(&Versus{10, 9, 1, 22.0 / 1024, []string{}}, got.Versus, near); diff != "" {
		t.Error(diff)
	}
}

func FuzzSuiteFile(f *testing.F) {
	f.Add(twoTasks, "budget.max_cost_usd=1")
	f.Fuzz(func(t *testing.T, text, set string) {
		l := newLoader("/suite.toml")
		l.files = maxFiles // so that no include is opened
		l.text(text, "/suite.toml")
		l.set(set)
		s, err := l.finish()
		if err != nil {
			return
		}
		for _, task := range s.Tasks {
			if filepath.Base(task.Name) != task.Name || !filepath.IsLocal(task.Name) || len(task.Check) == 0 || len(s.Seeds) == 0 || seconds(s.Budget.MaxWallSeconds) <= 0 {
				t.Fatalf("%+v has the task %+v", s, task)
			}
		}
	})
}
