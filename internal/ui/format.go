package ui

import (
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

const day = 24 * time.Hour

// Duration shows the two largest units: 850ms, 42s, 4m12s, 4h3m, 2d5h.
func Duration(d time.Duration) string {
	pair := func(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
		text := strconv.Itoa(int(d/large)) + largeUnit
		if rest := d % large / small; rest > 0 {
			text += strconv.Itoa(int(rest)) + smallUnit
		}
		return text
	}
	switch {
	case d < time.Millisecond:
		return "0s"
	case d < time.Second:
		return strconv.Itoa(int(d/time.Millisecond)) + "ms"
	case d < time.Minute:
		return strconv.Itoa(int(d/time.Second)) + "s"
	case d < time.Hour:
		return pair(time.Minute, "m", time.Second, "s")
	case d < day:
		return pair(time.Hour, "h", time.Minute, "m")
	}
	return pair(day, "d", time.Hour, "h")
}

// Millis is Duration for a count of milliseconds.
func Millis(ms int64) string { return Duration(time.Duration(ms) * time.Millisecond) }

// Since is the whole seconds from t to now.
func Since(t, now time.Time) string { return Duration(now.Sub(t).Truncate(time.Second)) }

// Relative is "in 4h3m", "now" or "2m ago", and empty for the zero time.
func Relative(t, now time.Time) string {
	switch d := t.Sub(now).Round(time.Second); {
	case t.IsZero():
		return ""
	case d > 0:
		return "in " + Duration(d)
	case d < 0:
		return Duration(-d) + " ago"
	}
	return "now"
}

// Clock is a time in now's zone, with as much of the date as it needs: 13:00, Mon 09:00, Mar 2 09:00.
func Clock(t, now time.Time) string {
	t = t.In(now.Location())
	switch {
	case t.Year() == now.Year() && t.YearDay() == now.YearDay():
		return t.Format("15:04")
	case t.Sub(now).Abs() < 6*day:
		return t.Format("Mon 15:04")
	}
	return t.Format("Jan 2 15:04")
}

// Moment is Relative with the exact time: 23h ago (2026-10-19 22:23:15).
func Moment(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return Relative(t, now) + " (" + t.In(now.Location()).Format(time.DateTime) + ")"
}

// Bytes is a size such as 42 MiB, and empty when it is not known.
func Bytes(n int64) string {
	if n <= 0 {
		return ""
	}
	return humanize.IBytes(uint64(n))
}

// Dollars shows cents, and more digits for what would otherwise read as free.
func Dollars(amount float64) string {
	digits := 2
	if amount > 0 && amount < 0.01 {
		digits = 4
	}
	return "$" + strconv.FormatFloat(amount, 'f', digits, 64)
}

// Sparkline draws one bar per value, from zero to the largest. Only zero gets the lowest bar.
func Sparkline(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	bars, top := []rune("▁▂▃▄▅▆▇█"), slices.Max(values)
	line := make([]rune, len(values))
	for i, value := range values {
		line[i] = bars[0]
		if value > 0 {
			line[i] = bars[1+int(value/top*float64(len(bars)-2))]
		}
	}
	return string(line)
}
