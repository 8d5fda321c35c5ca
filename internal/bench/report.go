package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// figure is a measured value. The zero figure is none.
type figure struct {
	value float64
	unit  string
}

func millis(d time.Duration) figure { return figure{d.Seconds() * 1000, "ms"} }

func (f figure) String() string { return number(f.value) + " " + f.unit }

// number keeps three significant digits.
func number(value float64) string {
	if value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'f', min(max(2-int(math.Floor(math.Log10(math.Abs(value)))), 0), 3), 64)
}

// target judges our figure and its ratio to the peer's. The zero target only informs.
type target struct {
	text string
	met  func(ours, ratio float64) bool
}

func atMost(limit float64, unit string) target {
	return target{"≤ " + figure{limit, unit}.String(), func(ours, _ float64) bool { return ours <= limit }}
}

func atLeast(limit float64, unit string) target {
	return target{"≥ " + figure{limit, unit}.String(), func(ours, _ float64) bool { return ours >= limit }}
}

func atMostTimes(limit float64) target {
	return target{fmt.Sprintf("≤ %gx", limit), func(_, ratio float64) bool { return ratio <= limit }}
}

func atLeastTimes(limit float64) target {
	return target{fmt.Sprintf("≥ %gx", limit), func(_, ratio float64) bool { return ratio >= limit }}
}

// same is the target of a cost that must not grow. It allows for the noise between two timings of one thing.
func same() target { return target{"same (≤ 1.2x)", atMostTimes(1.2).met} }

type row struct{ measure, ours, peer, ratio, target, result string }

func (b *bench) record(measure string, ours figure, want target) {
	b.compare(measure, ours, "", figure{}, want)
}

func (b *bench) compare(measure string, ours figure, peer string, theirs figure, want target) {
	r, ratio := row{measure: measure, ours: ours.String(), target: want.text}, ours.value/theirs.value
	if peer != "" {
		r.peer = peer + ": " + theirs.String()
	}
	if theirs.value != 0 {
		r.ratio = number(ratio) + "x"
	}
	if want.met != nil {
		r.result = verdict(want.met(ours.value, ratio))
	}
	b.add(r)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func (b *bench) add(r row) {
	b.results.targets = append(b.results.targets, tableRow(b.area, r.measure, r.ours, r.peer, r.ratio, r.target, r.result))
}

// report holds lines of Markdown.
type report struct {
	targets []string // without the heading
	sweep   []string
}

const (
	targetsMark = "<!-- targets -->\n"
	sweepMark   = "<!-- sweep -->\n"
	endMark     = "<!-- end -->\n"
)

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func tableHeading(titles ...string) []string {
	return []string{tableRow(titles...), strings.Repeat("|---", len(titles)) + "|\n"}
}

func (r report) String() string {
	if len(r.sweep) == 0 {
		return r.into(targetsMark + endMark)
	}
	return r.into(targetsMark + endMark + "\n" + sweepMark + endMark)
}

// cutTable finds the lines between mark and the next endMark.
func cutTable(page, mark string) (before string, lines []string, after string, found bool) {
	before, rest, begun := strings.Cut(page, mark)
	table, after, ended := strings.Cut(rest, endMark)
	return before, slices.Collect(strings.Lines(table)), after, begun && ended
}

// into returns a page with r in place of its tables.
func (r report) into(page string) string {
	heading := tableHeading("Area", "Measure", "harness", "Beside", "Ratio", "Target", "Result")
	for mark, lines := range map[string][]string{targetsMark: append(heading, r.targets...), sweepMark: r.sweep} {
		if before, _, after, found := cutTable(page, mark); found {
			page = before + mark + strings.Join(lines, "") + endMark + after
		}
	}
	return page
}

func readReport(path string) (r report, page string) {
	page = string(must(os.ReadFile(path)))
	_, targets, _, found := cutTable(page, targetsMark)
	expect(found && len(targets) >= 2, path+" holds no table of targets")
	_, r.sweep, _, _ = cutTable(page, sweepMark)
	r.targets = targets[2:]
	return r, page
}

// over returns r with the old figures of each area that it did not measure.
func (r report) over(old report) report {
	merged := report{sweep: r.sweep}
	if len(r.sweep) == 0 {
		merged.sweep = old.sweep
	}
	for _, a := range areas {
		other := func(line string) bool { return !strings.HasPrefix(line, "| "+a.name+" |") }
		rows := slices.DeleteFunc(slices.Clone(r.targets), other)
		if len(rows) == 0 {
			rows = slices.DeleteFunc(slices.Clone(old.targets), other)
		}
		merged.targets = append(merged.targets, rows...)
	}
	return merged
}

// publish puts a printed report into a page. It is a step of its own because the measuring user may not own the tree.
func publish(printed, page string) error {
	return attempt(func() {
		fresh, _ := readReport(printed)
		old, text := readReport(page)
		check(os.WriteFile(page, []byte(fresh.over(old).into(text)), 0o644))
	})
}

func quoted(words []string) string { return "`" + strings.Join(words, " ") + "`" }
