package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// scale is one column of the sweep. A tenth of its harnesses are jobs, and the rest run.
type scale struct {
	harnesses int
	large     bool // a log at full retention and 100,000 records, not 300 lines and 300 records
}

func (s scale) String() string {
	if s.large {
		return fmt.Sprint(s.harnesses, ", large")
	}
	return fmt.Sprint(s.harnesses)
}

// call is one way to ask for something. do returns the size of the answer.
type call struct {
	name    string
	do      func() int
	prepare []string // a command that gives it something to do, if it needs one
}

// cost is a call at one scale.
type cost struct {
	taken time.Duration
	bytes int
}

// measureSweep times every call at every scale, and names those whose cost grows faster than their answer.
func measureSweep(b *bench) {
	scales := []scale{{10, false}, {200, false}, {2000, false}, {10, true}, {200, true}}
	titles := []string{"Call, in ms, by harnesses"}
	var names []string
	costs := map[string][]cost{}
	for i, s := range scales {
		titles = append(titles, s.String())
		started := time.Now()
		site := b.site(s)
		ready := time.Now()
		for _, c := range site.calls() {
			if i == 0 {
				names = append(names, c.name)
			}
			costs[c.name] = append(costs[c.name], site.measure(c))
		}
		stopping := timed(site.stop)()
		fmt.Fprintf(os.Stderr, "sweep at %s: up in %.0f s, down in %.0f s, %.0f s in all\n", s, ready.Sub(started).Seconds(), stopping.Seconds(), time.Since(started).Seconds())
	}

	b.results.sweep = tableHeading(append(titles, "Outgrows its answer")...)
	outgrowing := 0
	for _, name := range names {
		cells := []string{name}
		for _, c := range costs[name] {
			cells = append(cells, number(millis(c.taken).value))
		}
		note := ""
		if excessGrowth(costs[name]) > 1 {
			note = "**yes**"
			outgrowing++
		}
		b.results.sweep = append(b.results.sweep, tableRow(append(cells, note)...))
	}
	b.record("calls whose cost grows faster than their answer", figure{float64(outgrowing), fmt.Sprint("of ", len(names))}, target{"none", atMost(0, "").met})
}

// measure repeats a call up to nine times: fewer, if it is slow.
func (s *site) measure(c call) (result cost) {
	var taken samples
	for started := time.Now(); len(taken) < 9 && (len(taken) < 3 || time.Since(started) < 100*time.Millisecond); {
		if c.prepare != nil {
			s.run(c.prepare...)
		}
		taken = append(taken, timed(func() { result.bytes = c.do() })())
	}
	result.taken = taken.percentile(50)
	return result
}

// excessGrowth is over 1 if some cost exceeds the first by more than its answer does, after a factor of 2 and 1 ms for noise.
func excessGrowth(costs []cost) (worst float64) {
	for _, c := range costs {
		answer := max(1, float64(c.bytes)/float64(max(costs[0].bytes, 1)))
		worst = max(worst, float64(c.taken)/(2*answer*float64(costs[0].taken)+float64(time.Millisecond)))
	}
	return worst
}

func (s *site) calls() (calls []call) {
	for _, verb := range readVerbs() {
		for _, args := range [][]string{strings.Fields(verb), strings.Fields(verb + " --json")} {
			calls = append(calls, call{name: quoted(args), do: func() int { return len(s.run(args...)) }})
		}
	}
	return append(append(calls, s.tools()...), s.routes()...)
}

func readVerbs() []string {
	return []string{
		"list", "list --wide", "ps", "describe guest", "capture guest", "wait guest --for running",
		"logs guest", "logs guest --grep ^00000100", "jobs", "runs", "runs job-0", "runs --since 90d --outcome timed_out", "stats",
		"triggers", "profiles", "check", "plan", "daemon status", "doctor", "metrics",
		"show helper:1", "replay helper:1", "auth list", "stable list", "agent list", "agent search", "agent info team/tidy-0",
		"workflow plan --flow flow.yaml", "suite inspect episodes", "suite report episodes", "suite list",
	}
}
