package schedule

import (
	"fmt"
	"math/bits"
	"strings"
	"time"
	"unicode"
)

const (
	dayMinutes  = 24 * 60
	weekMinutes = 7 * dayMinutes
	hoursForm   = `write windows like "Mon-Fri 09:00-17:00; Sat 10:00-14:00"`
)

// Hours are weekly windows of wall time. They are immutable.
type Hours struct {
	text string
	zone *time.Location
	open [(weekMinutes + 63) / 64]uint64 // a bit per minute, from Sunday 00:00
}

// ParseHours reads windows joined by semicolons, after an optional zone. The error is an *Error.
func ParseHours(text string) (*Hours, error) {
	zone, body, err := splitZone(text)
	if err != nil {
		return nil, err
	}
	h := &Hours{text: strings.TrimSpace(text), zone: zone}
	for _, window := range body.split(";") {
		if err := h.add(window); err != nil {
			return nil, err
		}
	}
	return h, nil
}

func (h *Hours) add(window span) error {
	digit := strings.IndexFunc(window.text, unicode.IsDigit)
	if digit < 0 {
		return window.fault("a window needs its times", hoursForm)
	}
	dayList, times := window.cut(digit, 0)
	days, err := parseDays(dayList)
	if err != nil {
		return err
	}
	ends := times.split("-")
	if len(ends) != 2 {
		return times.fault(fmt.Sprintf("%q is not HH:MM-HH:MM", times.text), hoursForm)
	}
	start, err := parseClock(ends[0])
	if err != nil {
		return err
	}
	end := dayMinutes
	if ends[1].text != "24:00" {
		if end, err = parseClock(ends[1]); err != nil {
			return err
		}
	}
	if start == end {
		return times.fault("the window starts and ends at the same time", "for a whole day, write 00:00-24:00")
	}
	if end < start {
		end += dayMinutes
	}
	for _, day := range members(days) {
		for minute := start; minute < end; minute++ {
			at := (day*dayMinutes + minute) % weekMinutes
			h.open[at/64] |= 1 << (at % 64)
		}
	}
	return nil
}

func parseDays(list span) (days uint64, err error) {
	if list.text == "" {
		return allWeekdays, nil
	}
	for _, item := range list.split(",") {
		ends := item.split("-")
		var bounds []int
		for _, end := range ends {
			day, ok := weekday(end.text)
			if !ok {
				return 0, end.fault(fmt.Sprintf("unknown day %q", end.text), "use Mon, Tue, Wed, Thu, Fri, Sat or Sun")
			}
			bounds = append(bounds, day)
		}
		if len(bounds) > 2 {
			return 0, item.fault(fmt.Sprintf("%q is not a range of days", item.text), hoursForm)
		}
		last := bounds[len(bounds)-1]
		for day := bounds[0]; day != last; day = (day + 1) % 7 {
			days |= 1 << day
		}
		days |= 1 << last
	}
	return days, nil
}

func weekday(name string) (int, bool) {
	for day := range 7 {
		if strings.EqualFold(name, time.Weekday(day).String()[:3]) {
			return day, true
		}
	}
	return 0, false
}

// parseClock returns minutes since midnight.
func parseClock(clock span) (int, error) {
	t, err := time.Parse("15:04", clock.text)
	if err != nil {
		return 0, clock.fault(fmt.Sprintf("%q is not a time of day", clock.text), "write HH:MM, from 00:00 to 23:59")
	}
	return t.Hour()*60 + t.Minute(), nil
}

// String is the expression as written.
func (h *Hours) String() string { return h.text }

// Location is the zone of the windows: time.Local when they name none.
func (h *Hours) Location() *time.Location { return h.zone }

func (h *Hours) isOpen(minute int) bool {
	minute %= weekMinutes
	return h.open[minute/64]&(1<<(minute%64)) != 0
}

func (h *Hours) minuteOfWeek(t time.Time) int {
	t = t.In(h.zone)
	return int(t.Weekday())*dayMinutes + t.Hour()*60 + t.Minute()
}

// untilChange counts the wall minutes until open and closed swap, or 0 if they never do.
func (h *Hours) untilChange(minute int) int {
	var unchanged uint64
	if h.isOpen(minute) {
		unchanged = ^unchanged
	}
	for ahead := 1; ahead < weekMinutes; {
		at := (minute + ahead) % weekMinutes
		left := min(64-at%64, weekMinutes-at) // in this word
		if same := bits.TrailingZeros64((h.open[at/64] ^ unchanged) >> (at % 64)); same < left {
			return ahead + same
		}
		ahead += left
	}
	return 0
}

// Contains reports whether t is inside a window. Nil hours are always open.
func (h *Hours) Contains(t time.Time) bool { return h == nil || h.isOpen(h.minuteOfWeek(t)) }

// WholeWeek reports whether the hours never close.
func (h *Hours) WholeWeek() bool { return h == nil || h.untilChange(0) == 0 }

// NextChange is the first instant after t at which Contains gives the other answer, or zero for never.
func (h *Hours) NextChange(t time.Time) time.Time {
	if h.WholeWeek() {
		return time.Time{}
	}
	for at := t; ; {
		next := at.Truncate(time.Minute).Add(time.Duration(h.untilChange(h.minuteOfWeek(at))) * time.Minute)
		if shift := nextShift(at, h.zone); !shift.IsZero() && shift.Before(next) {
			next = shift
		}
		if h.Contains(next) != h.Contains(t) {
			return next.In(t.Location())
		}
		at = next
	}
}

// MarshalText stores the expression.
func (h *Hours) MarshalText() ([]byte, error) { return []byte(h.text), nil }

// UnmarshalText parses the expression.
func (h *Hours) UnmarshalText(text []byte) error {
	parsed, err := ParseHours(string(text))
	if err == nil {
		*h = *parsed
	}
	return err
}

// Equal compares the expressions as written. Either may be nil.
func (h *Hours) Equal(other *Hours) bool {
	return h == other || h != nil && other != nil && h.text == other.text
}
