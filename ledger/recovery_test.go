package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestOpensAfterACutAtEveryByte(t *testing.T) {
	c := &clock{}
	l := open(t, t.TempDir(), c)
	path := dayOf(c.now()).path(l.dir)
	type state struct {
		size int
		runs []Run
	}
	states := []state{{}}
	record := func() { states = append(states, state{int(l.Size()), must(l.Query(Query{}))}) }
	run := must(l.Begin(Run{Harness: "é", Trigger: TriggerManual}))
	record()
	must(l.Decide(Run{Harness: "é", Trigger: TriggerSchedule, Outcome: Skipped}))
	record()
	run.Outcome = Success
	check(l.End(run))
	record()
	check(l.Close())
	whole, savedIndex := must(os.ReadFile(path)), contents(filepath.Join(l.dir, indexDir))

	for cut := range len(whole) + 1 {
		check(os.WriteFile(path, whole[:cut], 0o600))
		check(os.RemoveAll(filepath.Join(l.dir, indexDir)))
		if cut%2 == 1 { // an index that knows more than the file must not be believed
			check(os.Mkdir(filepath.Join(l.dir, indexDir), 0o700))
			for name, data := range savedIndex {
				check(os.WriteFile(name, []byte(data), 0o600))
			}
		}
		var want []Run
		for _, s := range states {
			if s.size-1 <= cut { // a line needs all but its newline
				want = s.runs
			}
		}
		what := fmt.Sprint("cut at ", cut)
		reopened := must(Open(l.dir, Options{Now: c.now}))
		reopened.hurried = true // no checkpoint, whose fsyncs would make this slow
		equal(t, what, must(reopened.Query(Query{})), want)
		next := must(reopened.Begin(Run{Harness: "é"}))
		crash(reopened)
		for _, used := range []string{fmt.Sprintf(`"seq":%d,`, next.Seq), fmt.Sprintf(`"run_id":%d,`, next.ID)} {
			if bytes.Contains(whole[:cut], []byte(used)) {
				t.Fatalf("%s: reused %s", what, used)
			}
		}
		equal(t, what+", then written to", must(must(OpenReadOnly(l.dir)).Query(Query{})), append([]Run{next}, want...))
	}
}

func TestDamagedIndexIsRebuilt(t *testing.T) {
	flip := func(path string) {
		data := must(os.ReadFile(path))
		data[len(data)/2] ^= 1
		check(os.WriteFile(path, data, 0o600))
	}
	for _, file := range []string{checkpointName, "*.idx"} {
		for how, damage := range map[string]func(string){
			"flipped":   flip,
			"truncated": func(path string) { check(os.Truncate(path, 70)) },
			"removed":   func(path string) { check(os.Remove(path)) },
		} {
			dir, c := t.TempDir(), &clock{}
			l := open(t, dir, c)
			for range 20 {
				finish(l, "job", Failed)
			}
			want := must(l.Query(Query{}))
			check(l.Close())
			damage(must(filepath.Glob(filepath.Join(dir, indexDir, file)))[0])
			equal(t, how+" "+file+", read-only", must(must(OpenReadOnly(dir)).Query(Query{})), want)
			l = open(t, dir, c)
			equal(t, how+" "+file, must(l.Query(Query{})), want)
			equal(t, "failures", l.Summary("job").ConsecutiveFailures, 20)
		}
	}
}

func TestDayFilesWinOverTheIndex(t *testing.T) {
	dir, c := t.TempDir(), &clock{}
	l := open(t, dir, c)
	first := dayOf(finish(l, "job", Failed).StartedAt).path(dir)
	c.step(oneDay)
	finish(l, "job", Success)
	check(l.Close())
	reopen := func(what string, q Query, want ...string) {
		t.Helper()
		l = open(t, dir, c)
		equal(t, what, names(must(l.Query(q))), want)
		check(l.Close())
	}

	edited := bytes.ReplaceAll(must(os.ReadFile(first)), []byte("failed"), []byte("missed"))
	check(os.WriteFile(first, edited, 0o600))
	check(os.Chtimes(first, time.Time{}, time.Now().Add(time.Minute)))
	reopen("edited in place", Query{Outcomes: []Outcome{Missed}}, "job:1 missed")
	check(os.Remove(first))
	reopen("deleted", Query{}, "job:2 success")
	check(os.WriteFile(first, edited, 0o600))
	reopen("restored", Query{}, "job:2 success", "job:1 missed")
}

func TestWriterSurvivesItsDirectoryBeingDeleted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ledger")
	l := open(t, dir, &clock{})
	finish(l, "job", Success)
	must(l.Begin(Run{Harness: "resident"}))
	check(l.saveCheckpoint())
	check(os.RemoveAll(dir))
	finish(l, "job", Failed)
	check(l.Sync())
	equal(t, "on disk", names(must(must(OpenReadOnly(dir)).Query(Query{}))), []string{"job:2 failed", "resident:1 running"})
}

// A file size limit fails writes part way, as a full disk does. It binds a whole process, hence the child.
func TestFullDisk(t *testing.T) {
	if os.Getenv("LEDGER_TEST_CHILD") == "" {
		child := exec.Command(os.Args[0], "-test.run=^TestFullDisk$")
		child.Env = append(os.Environ(), "LEDGER_TEST_CHILD=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	var roomy syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	l := open(t, t.TempDir(), &clock{})
	finish(l, "job", Success)
	equal(t, "trouble before", l.Trouble(), nil)

	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(l.Size()) + 50, Max: roomy.Max}))
	run, err := l.Begin(Run{Harness: "job"})
	run.Outcome = Failed
	for _, err := range []error{err, l.End(run), l.Sync(), l.Writable()} {
		if !errors.Is(err, syscall.EFBIG) {
			t.Fatalf("on a full disk: %v", err)
		}
	}
	want := []string{"job:2 failed", "job:1 success"}
	equal(t, "runs meanwhile", names(must(l.Query(Query{}))), want)
	equal(t, "unrecorded", l.Trouble().Unrecorded, 2)

	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	for l.Trouble().Unrecorded > 0 { // with no further call
		time.Sleep(20 * time.Millisecond)
	}
	reader := must(OpenReadOnly(l.dir))
	equal(t, "runs on disk", names(must(reader.Query(Query{}))), want)
	equal(t, "broken lines", brokenLines(reader), 0)
	if !strings.Contains(l.Trouble().LastError, "file too large") || l.Trouble().Failures == 0 {
		t.Errorf("trouble: %+v", l.Trouble())
	}

	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1, Max: roomy.Max}))
	for range maxBacklog + 2 {
		_, _ = l.Decide(Run{Harness: "job", Outcome: Skipped})
	}
	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	equal(t, "gaps", l.Trouble().Gaps, []Gap{{"job", 3, 4}})
}
