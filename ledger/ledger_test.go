package ledger

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"harness/internal/problem"
)

// model is the obvious ledger: a list of runs, oldest first.
type model struct {
	runs     []Run
	failures map[string]int
}

func (m *model) query(q Query) (found []Run) {
	for _, r := range slices.Backward(m.runs) {
		switch {
		case q.Limit > 0 && len(found) == q.Limit,
			q.Harnesses != nil && !slices.Contains(q.Harnesses, r.Harness),
			q.Outcomes != nil && !slices.Contains(q.Outcomes, r.Outcome),
			q.Triggers != nil && !slices.Contains(q.Triggers, r.Trigger),
			r.StartedAt.Before(q.Since), !q.Until.IsZero() && !r.StartedAt.Before(q.Until),
			q.BeforeSeq > 0 && r.Seq >= q.BeforeSeq:
		default:
			found = append(found, r)
		}
	}
	return found
}

func (m *model) summary(name string) Summary {
	s := Summary{ConsecutiveFailures: m.failures[name]}
	for _, r := range m.runs {
		if r.Harness == name {
			if s.LastID = r.ID; !r.Open() {
				s.Last = &r
			}
		}
	}
	return s
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func (m *model) step(rng *rand.Rand, l *Ledger, c *clock, fleet []string) {
	fresh := Run{Harness: pick(rng, fleet...), Trigger: pick(rng, TriggerManual, TriggerSchedule, TriggerWebhook)}
	switch n := rng.IntN(10); {
	case n < 3 || len(m.runs) == 0:
		m.runs = append(m.runs, must(l.Begin(fresh)))
	case n < 4:
		fresh.Outcome, fresh.Reason, fresh.Coalesced = Skipped, ReasonOverlap, 1
		fresh.StartedAt = c.now().Add(-time.Duration(rng.IntN(48)) * time.Hour)
		m.runs = append(m.runs, must(l.Decide(fresh)))
	default:
		r := &m.runs[max(0, len(m.runs)-1-rng.IntN(pick(rng, 3, 10, 200)))]
		r.Reason, r.Coalesced = pick(rng, "", "why"), rng.IntN(3)
		if !r.Open() || n < 6 {
			check(l.Update(*r))
			return
		}
		r.Outcome, r.EndedAt, r.DurationMS = pick(rng, Success, Failed, TimedOut, Cancelled), c.now(), 5
		check(l.End(*r))
		if r.Outcome == Success {
			m.failures[r.Harness] = 0
		} else if r.Outcome != Cancelled {
			m.failures[r.Harness]++
		}
	}
}

func TestAgreesWithAListAcrossRestartsAndClockSteps(t *testing.T) {
	fleet := []string{"a", "b", "web/api", "rare"}
	for seed := range uint64(4) {
		rng, c, dir := rand.New(rand.NewPCG(seed, 1)), &clock{}, t.TempDir()
		l, m := open(t, dir, c), &model{failures: map[string]int{}}
		for round := range 10 {
			for range 70 {
				c.step(pick(rng, 0, time.Second, time.Hour, time.Hour, 3*time.Hour, -4*time.Hour))
				m.step(rng, l, c, fleet[:4-min(round, 1)])
			}
			switch rng.IntN(4) {
			case 0:
				check(l.Close())
				l = open(t, dir, c)
			case 1:
				crash(l)
				l = open(t, dir, c)
			case 2:
				check(l.Close())
				check(os.RemoveAll(filepath.Join(dir, indexDir)))
				l = open(t, dir, c)
			}
			for _, reader := range []*Ledger{l, must(OpenReadOnly(dir))} {
				for range 12 {
					some := pick(rng, m.runs...)
					q := Query{
						Harnesses: pick(rng, nil, fleet[:1], fleet[1:], []string{"rare", "rare", "nobody"}),
						Outcomes:  pick(rng, nil, nil, []Outcome{Running}, []Outcome{Failed, Skipped}),
						Triggers:  pick(rng, nil, nil, []Trigger{TriggerWebhook}),
						Since:     pick(rng, time.Time{}, pick(rng, m.runs...).StartedAt),
						Until:     pick(rng, time.Time{}, time.Time{}, some.StartedAt),
						BeforeSeq: pick(rng, 0, 0, some.Seq),
						Limit:     pick(rng, 0, 1, 20),
					}
					equal(t, "query", must(reader.Query(q)), m.query(q))
					equal(t, "get", must(reader.Get(some.Harness, some.ID)), some)
				}
				for _, name := range fleet {
					equal(t, "summary", reader.Summary(name), m.summary(name))
				}
				stillOpen := m.query(Query{Outcomes: []Outcome{Running}})
				slices.Reverse(stillOpen)
				equal(t, "open runs", reader.OpenRuns(), stillOpen)
			}
		}
	}
}

func TestConcurrentWritersGetDistinctNumbers(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, &clock{})
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for i := range 100 {
				if finish(l, "job", Success); i%25 == 0 {
					check(l.Sync())
					must(l.Query(Query{Limit: 50}))
				}
			}
		})
	}
	wg.Wait()
	runs := must(must(OpenReadOnly(dir)).Query(Query{Outcomes: []Outcome{Success}}))
	equal(t, "runs", len(runs), 800)
	for i, run := range runs {
		equal(t, "id", run.ID, int64(800-i))
	}
}

func TestEndFillsInWhatItKnows(t *testing.T) {
	c := &clock{}
	l := open(t, t.TempDir(), c)
	run, lost := must(l.Begin(Run{Harness: "job"})), must(l.Begin(Run{Harness: "job"}))
	c.step(1500 * time.Millisecond)
	check(l.End(Run{Harness: "job", ID: run.ID, Outcome: Success, ExitCode: new(0)}))
	check(l.End(Run{Harness: "job", ID: lost.ID, Outcome: Interrupted, Reason: ReasonDaemonCrash}))

	want := Run{Harness: "job", ID: 1, Seq: 1, Outcome: Success, StartedAt: run.StartedAt, EndedAt: c.now(), DurationMS: 1500, ExitCode: new(0)}
	got := must(must(OpenReadOnly(l.dir)).Query(Query{}))
	equal(t, "ended run", got[1], want)
	equal(t, "end of an interrupted run", got[0].EndedAt, time.Time{})
	if err := l.Update(run); err == nil {
		t.Error("a stale copy reopened an ended run")
	}
	if err := l.End(Run{Harness: "job", ID: 9, Outcome: Failed}); !errors.Is(err, ErrNotFound) {
		t.Errorf("ending a run that never began: %v", err)
	}
}

func TestOversizedAndOddValuesAreStoredShortened(t *testing.T) {
	l := open(t, t.TempDir(), &clock{})
	plain := must(l.Begin(Run{Harness: "job", Detail: "x" + strings.Repeat("é", 300), Reason: "a\xffb", Cost: new(math.NaN())}))
	equal(t, "detail", plain.Detail, "x"+strings.Repeat("é", 127))
	equal(t, "cost", plain.Cost, nil)

	controls := strings.Repeat("\x01", 1000)
	huge := must(l.Begin(Run{Harness: "job", Sessions: slices.Repeat([]Session{{controls, controls, controls}}, 40)}))
	equal(t, "sessions", len(huge.Sessions), maxList)
	for text := range strings.Lines(string(must(os.ReadFile(dayOf(huge.StartedAt).path(l.dir))))) {
		if len(text) > maxLine || !utf8.ValidString(text) {
			t.Errorf("wrote a line of %d bytes, or not UTF-8", len(text))
		}
	}
	equal(t, "read back", must(must(OpenReadOnly(l.dir)).Query(Query{})), []Run{huge, plain})
}

func TestFilesArePrivateAndReadersLeaveThemAlone(t *testing.T) {
	dir, c := filepath.Join(t.TempDir(), "ledger"), &clock{}
	equal(t, "runs with no directory", must(must(OpenReadOnly(dir)).Query(Query{})), nil)
	l := open(t, dir, c)
	finish(l, "job", Success)
	if _, err := Open(dir, Options{}); !problem.Is(err, codeUnavailable) {
		t.Errorf("a second writer: %v", err)
	}
	check(l.Close())
	check(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		equal(t, "others' access to "+path, must(d.Info()).Mode().Perm()&0o077, 0)
		return err
	}))

	check(os.Remove(filepath.Join(dir, indexDir, checkpointName)))
	before := contents(dir)
	reader := must(OpenReadOnly(dir))
	equal(t, "runs", names(must(reader.Query(Query{}))), []string{"job:1 success"})
	if _, err := reader.Begin(Run{Harness: "job"}); !errors.Is(err, ErrReadOnly) {
		t.Errorf("writing to a read-only ledger: %v", err)
	}
	check(reader.Close())
	equal(t, "files", contents(dir), before)
}

func TestAwaitFollowsItsOwnRun(t *testing.T) {
	l := open(t, t.TempDir(), &clock{})
	ended := make(chan Run)
	go func() { ended <- must(l.Await(t.Context(), "job", 2)) }()
	finish(l, "job", Success)
	want := finish(l, "job", Failed)
	equal(t, "awaited", <-ended, want)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.Await(ctx, "job", 3); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}
