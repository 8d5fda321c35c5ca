package units

import (
	"fmt"
	"strings"
	"time"

	"harness/internal/config"
	"harness/internal/paths"
	"harness/internal/schedule"
	"harness/systemd"
)

// Timer is the timer of h's schedule, whose next window is at next. Set it again after each window:
// for @every and around a change of the clocks, it holds that one window only.
func (t Translator) Timer(h *config.Harness, next time.Time) systemd.Timer {
	timer := systemd.Timer{
		Name:        t.TimerName(h.Name),
		Description: "Schedule of harness " + h.Name,
		ExecStart:   []string{t.layout.Launcher(), "launch", paths.ID(h.Name), "due"},
		At:          next,
	}
	if c := h.Schedule; c.Every() == 0 && !nearClockChange(c, next) {
		timer.Calendar, timer.Next = calendar(c), c.Next
	}
	return timer
}

// nearClockChange reports whether a window close to a change of the zone's offset is next, or came just
// before it. systemd drops a skipped wall time, and can take either occurrence of a repeated one.
func nearClockChange(c *schedule.Cron, next time.Time) bool {
	const reach = 3 * time.Hour
	last, coming := next.In(c.Location()).ZoneBounds()
	if !coming.IsZero() && coming.Sub(next).Abs() <= reach {
		return true
	}
	if last.IsZero() || c.Next(last.Add(reach)).Before(next) {
		return false
	}
	// A real-time schedule has no window in a gap, but systemd can still trip over one.
	return c.RealTime() || !c.Next(last.Add(-reach)).After(last.Add(reach))
}

// calendar needs two lines where cron means day OR weekday, since within a line systemd means AND.
func calendar(c *schedule.Cron) []string {
	f := c.Fields()
	number := func(n int) string { return fmt.Sprintf("%02d", n) }
	weekday := func(n int) string { return time.Weekday(n % 7).String()[:3] }
	line := func(weekdays, days string) string {
		text := "*-" + values(f.Month, 1, 12, number) + "-" + days + " " + values(f.Hour, 0, 23, number) + ":" + values(f.Minute, 0, 59, number) + ":00"
		if weekdays != "*" {
			text = weekdays + " " + text
		}
		if c.Location() != time.Local {
			text += " " + c.Location().String()
		}
		return text
	}
	// systemd's week runs from Monday to Sunday.
	weekdays, days := values(f.Dow|(f.Dow&1)<<7, 1, 7, weekday), values(f.Dom, 1, 31, number)
	if f.DomStar || f.DowStar {
		return []string{line(weekdays, days)}
	}
	return []string{line("*", days), line(weekdays, "*")}
}

// values writes the members of a bit set between low and high as a list of values and ranges.
func values(set uint64, low, high int, name func(int) string) string {
	var items []string
	for first := low; first <= high; first++ {
		if set&(1<<first) == 0 {
			continue
		}
		last := first
		for last < high && set&(1<<(last+1)) != 0 {
			last++
		}
		switch {
		case first == low && last == high:
			return "*"
		case first == last:
			items = append(items, name(first))
		default:
			items = append(items, name(first)+".."+name(last))
		}
		first = last
	}
	return strings.Join(items, ",")
}
