package schedule

import (
	"fmt"
	"math/bits"
	"strings"
	"time"
)

const (
	allDays     = 1<<32 - 2
	allMonths   = 1<<13 - 2
	allWeekdays = 1<<7 - 1
)

// Describe says the schedule in words, such as "daily 10:00 UTC". One with no short phrase is given as written.
func (c *Cron) Describe() string {
	if c.every > 0 {
		return "every " + FormatDuration(c.every)
	}
	f := c.Fields()
	if f.Month != allMonths {
		return c.text
	}
	minutes, hours := members(f.Minute), members(f.Hour)
	var days string
	switch {
	case f.Dom == allDays && f.Dow == allWeekdays:
		days = "daily"
	case f.DomStar && f.Dom == allDays:
		days = weekdayNames(members(f.Dow))
	case f.DowStar && f.Dow == allWeekdays && bits.OnesCount64(f.Dom) == 1:
		days = fmt.Sprintf("monthly on day %d", members(f.Dom)[0])
	default:
		return c.text
	}
	if days == "daily" {
		switch minuteStep, hourStep := step(minutes, 60), step(hours, 24); {
		case hourStep == 1 && minuteStep == 60:
			return "hourly"
		case hourStep == 1 && minuteStep > 0:
			return fmt.Sprintf("every %dm", minuteStep)
		case hourStep == 1 && len(minutes) == 1:
			return fmt.Sprintf("hourly at :%02d", minutes[0])
		case minuteStep == 60 && hourStep > 1 && hourStep < 12:
			return fmt.Sprintf("every %dh", hourStep) + c.zoneSuffix()
		}
	}
	if len(minutes)*len(hours) > 3 {
		return c.text
	}
	var times []string
	for _, hour := range hours {
		for _, minute := range minutes {
			times = append(times, fmt.Sprintf("%02d:%02d", hour, minute))
		}
	}
	return days + " " + strings.Join(times, ",") + c.zoneSuffix()
}

func (c *Cron) zoneSuffix() string {
	if c.zone == time.Local {
		return ""
	}
	return " " + c.zone.String()
}

// FormatDuration writes d as people do: 1h and 1h30m, not 1h0m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

func members(set uint64) (values []int) {
	for ; set != 0; set &= set - 1 {
		values = append(values, bits.TrailingZeros64(set))
	}
	return values
}

// step is the even spacing of values around a cycle, starting at 0. It is 0 when they are not so spaced.
func step(values []int, cycle int) int {
	for i, value := range values {
		if value*len(values) != i*cycle {
			return 0
		}
	}
	return cycle / len(values)
}

func weekdayNames(days []int) string {
	names := make([]string, len(days))
	for i, day := range days {
		names[i] = time.Weekday(day).String()[:3]
	}
	if last := len(days) - 1; last >= 2 && days[last]-days[0] == last {
		return names[0] + "-" + names[last]
	}
	return strings.Join(names, ",")
}
