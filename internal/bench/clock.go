package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// samples are timings of one thing.
type samples []time.Duration

func (s samples) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(s))[len(s)*p/100]
}

func (s samples) median() figure { return millis(s.percentile(50)) }

// trial does something once, and says how long the part that counts took.
type trial func() time.Duration

func timed(do func()) trial {
	return func() time.Duration {
		started := time.Now()
		do()
		return time.Since(started)
	}
}

// interleave has the trials take turns, so that whatever else the machine does weighs on them alike.
func interleave(rounds int, trials ...trial) []samples {
	taken := make([]samples, len(trials))
	for round := range rounds {
		for turn := range trials {
			i := (round + turn) % len(trials)
			taken[i] = append(taken[i], trials[i]())
		}
	}
	return taken
}

func repeat(rounds int, t trial) samples { return interleave(rounds, t)[0] }

// together runs do n times at once.
func together(n int, do func(i int)) {
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return attempt(func() { do(i) }) })
	}
	check(group.Wait())
}

func (b *bench) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-b.ctx.Done():
		check(b.ctx.Err())
	}
}

func (b *bench) await(what string, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); b.pause(2 * time.Millisecond) {
		expect(time.Now().Before(deadline), "gave up waiting for "+what)
	}
}

// process is a pid.
type process int

// cpu is the time that all its threads have run, to the nanosecond.
func (p process) cpu() time.Duration {
	var now unix.Timespec
	check(unix.ClockGettime(int32(^p<<3|2), &now)) // as clock_getcpuclockid(3)
	return time.Duration(now.Nano())
}

func (p process) pss() figure { return p.memory("Pss") }

// data is the PSS that is not its program's own file.
func (p process) data() figure { return p.memory("Pss_Anon", "Pss_Shmem") }

func (p process) memory(fields ...string) figure {
	rollup, sum := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p)))), 0.0
	for _, field := range fields {
		_, rest, _ := strings.Cut(rollup, "\n"+field+":")
		var kib float64
		must(fmt.Sscan(rest, &kib))
		sum += kib
	}
	return figure{sum / 1024, "MiB"}
}

// settle waits out the work that a daemon puts off, such as compressing logs and returning memory.
func (b *bench) settle(p process) {
	b.await("the daemon to settle", func() bool {
		before := p.cpu()
		b.pause(2200 * time.Millisecond)
		return p.cpu()-before < 20*time.Millisecond
	})
}

const idleWindow = 10 * time.Second

// idleness is what a process did in an idleWindow. A wake-up is a tenth of a second in which it ran at all.
type idleness struct{ wakeUps, cpu figure }

func (b *bench) watchIdle(processes ...process) []idleness {
	seen := make([]idleness, len(processes))
	together(len(processes), func(i int) {
		const step = 100 * time.Millisecond
		first := processes[i].cpu()
		last, wakeUps := first, 0.0
		for range idleWindow / step {
			b.pause(step)
			if now := processes[i].cpu(); now != last {
				last, wakeUps = now, wakeUps+1
			}
		}
		seen[i] = idleness{figure{wakeUps, "in 10 s"}, figure{100 * (last - first).Seconds() / idleWindow.Seconds(), "% CPU"}}
	})
	return seen
}
