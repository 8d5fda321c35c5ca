package schedule

import (
	"cmp"
	"strings"
	"time"
)

// Day says when one day ends and the next begins. The zero Day begins at local midnight.
type Day struct {
	text    string
	zone    *time.Location
	minutes int
}

// ParseDay reads HH:MM after an optional zone. The error is an *Error.
func ParseDay(text string) (Day, error) {
	zone, clock, err := splitZone(text)
	if err != nil {
		return Day{}, err
	}
	minutes, err := parseClock(clock)
	if err != nil {
		return Day{}, err
	}
	return Day{strings.TrimSpace(text), zone, minutes}, nil
}

// Bounds gives the day that holds t, start inclusive. Across a DST change it lasts 23 or 25 hours.
func (d Day) Bounds(t time.Time) (start, end time.Time) {
	zone := cmp.Or(d.zone, time.Local)
	wall := wallClock(t, zone).Truncate(24*time.Hour).Add(time.Duration(d.minutes)*time.Minute).AddDate(0, 0, 1)
	for instant(wall, zone).After(t) {
		wall = wall.AddDate(0, 0, -1)
	}
	return instant(wall, zone), instant(wall.AddDate(0, 0, 1), zone)
}

// String is the expression as written.
func (d Day) String() string { return cmp.Or(d.text, "00:00") }

// Equal compares the expressions as written.
func (d Day) Equal(other Day) bool { return d.String() == other.String() }

// MarshalText stores the expression.
func (d Day) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText parses the expression.
func (d *Day) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDay(string(text))
	return err
}
