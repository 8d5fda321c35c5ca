package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestPruneKeepsOpenRunsAndNumbers(t *testing.T) {
	dir, c := t.TempDir(), &clock{}
	l := open(t, dir, c)
	resident := must(l.Begin(Run{Harness: "resident", Trigger: TriggerAutostart}))
	finish(l, "rare", Failed)
	finish(l, "rare", Failed)
	c.step(100 * oneDay)
	finish(l, "job", Success)
	c.step(90 * oneDay)
	l.SetOptions(Options{Retention: 90 * oneDay})
	check(l.Prune())

	equal(t, "runs", names(must(l.Query(Query{}))), []string{"job:1 success", "resident:1 running"})
	equal(t, "summary", l.Summary("rare"), Summary{LastID: 2, ConsecutiveFailures: 2})
	if _, err := l.Get("rare", 2); !errors.Is(err, ErrNotFound) {
		t.Errorf("a pruned run: %v", err)
	}
	crash(l)
	check(os.RemoveAll(filepath.Join(dir, indexDir)))
	l = open(t, dir, c)
	equal(t, "open runs", l.OpenRuns(), []Run{resident})
	equal(t, "next id", finish(l, "rare", Success).ID, 3)
}

func TestSeqOutlivesEveryLine(t *testing.T) {
	dir, c := t.TempDir(), &clock{}
	l := open(t, dir, c)
	finish(l, "job", Success)
	c.step(5 * oneDay)
	l.SetOptions(Options{Retention: oneDay})
	check(l.Prune())
	equal(t, "size", l.Size(), 0)
	crash(l)
	check(os.RemoveAll(filepath.Join(dir, indexDir)))
	l = open(t, dir, c)
	l.Reserve("job", 7)
	l.Reserve("job", 3)
	run := finish(l, "job", Success)
	equal(t, "seq and id", []int64{run.Seq, run.ID}, []int64{3, 8})
}

func TestPruneBySizeSparesTodayAndFreesTheIndex(t *testing.T) {
	dir, c := t.TempDir(), &clock{}
	l := open(t, dir, c)
	for range segmentEntries + 10 {
		must(l.Decide(Run{Harness: "busy", Outcome: Missed}))
	}
	equal(t, "across segments", must(l.Get("busy", 1)).Seq, 1)
	for range 2 {
		c.step(oneDay)
		finish(l, "job", Success)
	}
	l.SetOptions(Options{MaxBytes: 1 << 20})
	check(l.Prune())
	equal(t, "runs", names(must(l.Query(Query{}))), []string{"job:2 success", "job:1 success"})
	equal(t, "segments", len(must(filepath.Glob(filepath.Join(dir, indexDir, "*.idx")))), 1)
	l.SetOptions(Options{MaxBytes: 1})
	check(l.Prune())
	equal(t, "runs", names(must(must(OpenReadOnly(dir)).Query(Query{}))), []string{"job:2 success"})
}
