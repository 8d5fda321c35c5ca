package ledger

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"
)

var benchRuns = flag.Int("runs", 100_000, "records in the benchmark ledger")

// fill writes runs of 200 jobs evenly over span. One in 100 fails, and "rare" runs only at the start.
func fill(b *testing.B, dir string, span time.Duration) *clock {
	c := &clock{}
	l := open(b, dir, c)
	for i := range *benchRuns {
		name := fmt.Sprint("job-", i%200)
		if i < 30 {
			name = "rare"
		}
		run := must(l.Begin(Run{Harness: name, Kind: OneShot, Trigger: TriggerSchedule}))
		c.step(span / time.Duration(*benchRuns))
		run.Outcome, run.ExitCode, run.Model, run.Cost, run.Tokens = Success, new(0), "large", new(0.12), &Tokens{1200, 800, 30000, 0}
		if i%100 == 0 {
			run.Outcome = Failed
		}
		check(l.End(run))
	}
	check(l.saveCheckpoint())
	for l.writeDigest() {
	}
	crash(l)
	return c
}

// Each figure includes opening the ledger, as a verb does with no daemon.
func BenchmarkLedger(b *testing.B) {
	for _, span := range []time.Duration{time.Hour, 180 * oneDay} {
		dir := b.TempDir()
		c := fill(b, dir, span)
		scan := func(q Query) func(*Ledger) {
			return func(l *Ledger) { check(l.Scan(q, func(Run) bool { return true })) }
		}
		for _, job := range []struct {
			name string
			do   func(*Ledger)
		}{
			{"open", func(*Ledger) {}},
			{"runs", scan(Query{Since: c.now().Add(-oneDay), Limit: 50})},
			{"runs-of-one", scan(Query{Harnesses: []string{"job-7"}, Limit: 20})},
			{"runs-of-rare", scan(Query{Harnesses: []string{"rare"}, Limit: 20})},
			{"summaries", func(l *Ledger) {
				for i := range 200 {
					l.Summary(fmt.Sprint("job-", i))
				}
			}},
			{"scan-failed", scan(Query{Outcomes: []Outcome{Failed}})},
			{"search", scan(Query{Skim: func(_ string, _ int64, words string) bool { return strings.Contains(words, "overran") }})},
			{"sum", func(l *Ledger) { check(l.Gists(Query{}, func(*Gist) bool { return true })) }},
			{"scan-all", scan(Query{})},
		} {
			b.Run(fmt.Sprint(span, "/", job.name), func(b *testing.B) {
				for b.Loop() {
					job.do(must(OpenReadOnly(dir)))
				}
			})
		}
	}
}
