package main

import (
	"fmt"
	"os"
	"slices"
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

// call is one way to ask for something.
type call struct {
	name          string
	do            func() (answer int) // in bytes
	before, after func()              // not timed; either may be nil
	floor         floor               // what it cannot do without, if that grows
}

// cost is a call at one scale.
type cost struct {
	taken time.Duration
	bytes int
}

// series is a call's cost at each scale.
type series struct {
	name  string
	floor floor
	costs []cost
}

// sheet is series in the order in which they were first measured.
type sheet []*series

func (s sheet) named(name string) *series {
	if at := slices.IndexFunc(s, func(row *series) bool { return row.name == name }); at >= 0 {
		return s[at]
	}
	return nil
}

func (s *sheet) add(c call, measured cost) {
	if s.named(c.name) == nil {
		*s = append(*s, &series{name: c.name, floor: c.floor})
	}
	row := s.named(c.name)
	row.costs = append(row.costs, measured)
}

// measureSweep times every call at every scale, and names those whose cost grows faster than their answer.
func measureSweep(b *bench) {
	scales := []scale{{10, false}, {200, false}, {2000, false}, {10, true}, {200, true}, {2000, true}}
	var calls, floors sheet
	queueURL := b.natsServer().ClientURL()
	for _, size := range scales {
		started := time.Now()
		site := b.site(size, queueURL)
		calls.add(site.once("daemon start"))
		site.seed()
		calls.add(site.once("start --all"))
		site.awaitCalm()
		for _, c := range site.verbs(readingVerbs()) {
			calls.add(c, c.measure())
		}
		site.measureFloors(&floors)
		for _, c := range slices.Concat(site.tools(), site.routes(), site.verbs(remoteVerbs()), site.verbs(changingVerbs())) {
			calls.add(c, c.measure())
		}
		calls.add(site.once("daemon stop"))
		site.daemon = 0
		fmt.Fprintf(os.Stderr, "sweep at %s took %.0f s\n", size, time.Since(started).Seconds())
	}
	var outgrowing int
	b.results.sweep, outgrowing = sweepTable(scales, calls, floors)
	b.record("calls whose cost grows faster than their answer", figure{float64(outgrowing), fmt.Sprint("of ", len(calls))}, target{"none", atMost(0, "").met})
}

// measure repeats a call up to nine times: fewer, if it is slow.
func (c call) measure() (result cost) {
	var taken samples
	for started := time.Now(); len(taken) < 9 && (len(taken) < 3 || time.Since(started) < 100*time.Millisecond); {
		if c.before != nil {
			c.before()
		}
		taken = append(taken, timed(func() { result.bytes = c.do() })())
		if c.after != nil {
			c.after()
		}
	}
	result.taken = taken.percentile(50)
	return result
}

// excessGrowth is over 1 if some cost exceeds the first by more than its answer does, after a factor of 2 and 1 ms for noise.
func excessGrowth(costs []cost) (worst float64, column int) {
	for i, c := range costs {
		answer := max(1, float64(c.bytes)/float64(max(costs[0].bytes, 1)))
		if excess := float64(c.taken) / (2*answer*float64(costs[0].taken) + float64(time.Millisecond)); excess > worst {
			worst, column = excess, i
		}
	}
	return worst, column
}

// sweepTable has a row for each call, and then for each floor. A floor explains a call, and does not excuse it.
func sweepTable(scales []scale, calls, floors sheet) (lines []string, outgrowing int) {
	titles := []string{"Call, in ms, by harnesses"}
	for _, s := range scales {
		titles = append(titles, s.String())
	}
	lines = tableHeading(append(titles, "Outgrows its answer", "It grew by, and its floor by")...)
	row := func(s *series, name string, notes ...string) {
		cells := []string{name}
		for _, c := range s.costs {
			cells = append(cells, number(millis(c.taken).value))
		}
		lines = append(lines, tableRow(append(cells, notes...)...))
	}
	for _, s := range calls {
		var verdict, beside string
		if excess, column := excessGrowth(s.costs); excess > 1 {
			verdict = "**yes**"
			outgrowing++
			growth := func(s *series) string { return number(millis(s.costs[column].taken - s.costs[0].taken).value) }
			if least := floors.named(string(s.floor)); least != nil {
				beside = fmt.Sprintf("%s, and %s to %s", growth(s), growth(least), s.floor)
			}
		}
		row(s, s.name, verdict, beside)
	}
	for _, s := range floors {
		row(s, "*Floor:* "+s.name, "", "")
	}
	return lines, outgrowing
}
