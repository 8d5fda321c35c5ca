package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"harness/ledger"
)

const (
	roomyLedger = "[ledger]\nmax_mb = 4096\n"
	rareJob     = "[harness.rare]\nharness = 'command'\nargv = ['true']\nschedule = '0 0 29 2 *'\n"
)

// fillLedger records runs of yearlyJobs over the last 85 days. "rare" ran only at the start, and one run in 5,000 timed out.
func (h *instance) fillLedger(records, jobs int) {
	const span = 85 * 24 * time.Hour
	var elapsed atomic.Int64
	first := time.Now().Add(-span - time.Minute)
	book := must(ledger.Open(h.layout.Ledger(), ledger.Options{Now: func() time.Time { return first.Add(time.Duration(elapsed.Load())) }}))
	for i := range records {
		check(h.ctx.Err())
		run := ledger.Run{Harness: fmt.Sprint("job-", i%jobs), Kind: ledger.OneShot, Trigger: ledger.TriggerSchedule}
		if i < 30 {
			run.Harness = "rare"
		}
		run = must(book.Begin(run))
		elapsed.Add(int64(span) / int64(records))
		run.Outcome, run.ExitCode, run.Model, run.Cost = ledger.Success, new(0), "large", new(float64(i%97)/100)
		run.Tokens = &ledger.Tokens{Input: int64(i % 9000), Output: int64(i % 700), CacheRead: 30000}
		switch {
		case i%5000 == 50:
			run.Outcome, run.ExitCode, run.Detail = ledger.TimedOut, new(-1), "it overran"
		case i%23 == 0:
			run.Outcome, run.ExitCode = ledger.Failed, new(1)
		}
		check(book.End(run))
	}
	check(book.Close())
	syscall.Sync()
}

func measureLedger(b *bench) {
	const records, jobs = 1_000_000, 200
	config := roomyLedger + rareJob + yearlyJobs(jobs)
	h, small := b.instance(config), b.instance(config)
	h.fillLedger(records, jobs)
	small.fillLedger(1000, jobs)

	starting := func(h *instance) trial {
		return func() time.Duration {
			defer h.stop()
			return timed(func() { h.start() })()
		}
	}
	starts := interleave(3, starting(h), starting(small))
	b.compare("daemon start, 1,000,000 records and 200 jobs", starts[0].median(), "1,000 records", starts[1].median(), atMost(200, "ms"))

	h.start()
	small.start()
	b.settle(h.daemon)
	for _, verb := range [][]string{{"runs"}, {"runs", "job-7"}, {"runs", "rare"}, {"jobs"}} {
		taken := interleave(30, h.timing("success", verb...), small.timing("success", verb...))
		b.compare(quoted(verb), taken[0].median(), "1,000 records", taken[1].median(), atMost(25, "ms"))
	}

	found := func(p program, args ...string) trial {
		return timed(func() {
			expect(bytes.Count(p.run(args...), []byte(`"timed_out"`)) == records/5000, "a scan did not find every run that timed out")
		})
	}
	days := must(filepath.Glob(filepath.Join(h.layout.Ledger(), "*.jsonl")))
	jq := millis(found(b.program("jq", "-c", `select(.outcome == "timed_out")`), days...)())
	for _, filter := range [][]string{{"--outcome", "timed_out"}, {"--search", "overran"}} {
		scan := repeat(3, found(h.program, "runs", "--json", "--since", "90d", "--limit", "1000", filter[0], filter[1]))
		b.compare("full scan by `"+filter[0]+"`", scan.median(), "jq", jq, atMostTimes(0.2))
	}
	b.settle(h.daemon)
	b.compare("daemon PSS after all that, without mapped files", h.daemon.data(), "1,000 records", small.daemon.data(), same())
}
