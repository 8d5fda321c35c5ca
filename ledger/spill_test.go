package ledger

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestLinesThatTheDiskRefusedOutliveTheirWriter(t *testing.T) {
	dir, c := t.TempDir(), &clock{}
	options := Options{Now: c.now, Spill: filepath.Join(t.TempDir(), "spill")}
	obstacle := dayOf(c.now()).path(dir)
	l := must(Open(dir, options))
	check(os.Symlink(filepath.Join(dir, "no", "such", "place"), obstacle))
	ended, err := l.Begin(Run{Harness: "job"})
	equal(t, "refused", err != nil, true)
	ended.Outcome = Failed
	_ = l.End(ended) // refused too, as is the next
	_, _ = l.Begin(Run{Harness: "job"})
	crash(l)
	spilled := must(os.ReadFile(options.Spill))

	check(os.Remove(obstacle))
	want := []string{"job:2 running", "job:1 failed"}
	for range 2 { // the second time, the file outlasted the writing of its lines
		check(os.WriteFile(options.Spill, spilled, 0o600))
		l = must(Open(dir, options))
		equal(t, "runs", names(must(must(OpenReadOnly(dir)).Query(Query{}))), want)
		equal(t, "first line", must(l.Get("job", 1)).Seq, 1)
		equal(t, "open runs", len(l.OpenRuns()), 1)
		_, err = os.Stat(options.Spill)
		equal(t, "the copy is gone", errors.Is(err, fs.ErrNotExist), true)
		crash(l)
	}
	equal(t, "next id", must(open(t, dir, c).Begin(Run{Harness: "job"})).ID, 3)
}

func TestASpilledLineOutlivesATornTry(t *testing.T) {
	for _, torn := range []string{"day file", "spill"} {
		dir, c := t.TempDir(), &clock{}
		options := Options{Now: c.now, Spill: filepath.Join(t.TempDir(), "spill")}
		day := dayOf(c.now()).path(dir)
		l := must(Open(dir, options))
		check(os.Symlink(filepath.Join(dir, "no", "such", "place"), day))
		if torn == "spill" { // its own file system was full for a moment
			check(os.WriteFile(options.Spill, []byte(`{"v":1,"se`), 0o600))
		}
		_, _ = l.Decide(Run{Harness: "job", Outcome: Missed}) // refused
		crash(l)
		check(os.Remove(day))
		if text := must(os.ReadFile(options.Spill)); torn == "day file" { // the writer died in a retry
			check(os.WriteFile(day, text[:len(text)/2], 0o600))
		}
		l = must(Open(dir, options))
		equal(t, torn, names(must(l.Query(Query{}))), []string{"job:1 missed"})
		check(l.Close())
	}
}
