package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	starBit  = 1 << 63 // how robfig/cron marks a field written as * or ?
	allHours = 1<<24 - 1
	cronForm = `write "minute hour day month weekday", such as "0 9 * * Mon-Fri"`
)

// Cron is a parsed schedule. It is immutable.
type Cron struct {
	text  string
	zone  *time.Location
	every time.Duration
	spec  cron.SpecSchedule // in UTC: it steps through wall clock readings
}

// Fields are the values that match, one bit each: minutes 0-59, hours 0-23, days 1-31, months 1-12 and
// weekdays 0-6 from Sunday. When neither star is set, a day matches if Dom or Dow does.
type Fields struct {
	Minute, Hour, Dom, Month, Dow uint64
	DomStar, DowStar              bool
}

// ParseCron reads five cron fields or a descriptor, after an optional zone. The error is an *Error.
func ParseCron(text string) (*Cron, error) {
	zone, body, err := splitZone(text)
	if err != nil {
		return nil, err
	}
	c := &Cron{text: strings.TrimSpace(text), zone: zone}
	switch first, rest := body.word(); {
	case first.text == "@every":
		every, err := time.ParseDuration(rest.text)
		if err != nil || every < time.Second {
			return nil, rest.fault(fmt.Sprintf("%q is not an interval of 1s or more", rest.text), `write it like "@every 90m"`)
		}
		c.every = every.Truncate(time.Second)
		return c, nil
	case strings.HasPrefix(first.text, "@"):
		if c.spec, err = parseSpec(body.text); err != nil {
			return nil, body.fault(fmt.Sprintf("unknown descriptor %q", body.text),
				"use @hourly, @daily, @midnight, @weekly, @monthly, @yearly, @annually or @every DURATION")
		}
		return c, nil
	}
	if c.spec, err = parseFields(body); err != nil {
		return nil, err
	}
	// Robfig looks five years ahead, and these hold a 29 February.
	if c.spec.Next(time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, body.fault("never fires: none of its months has that day", "choose a day that the month has")
	}
	return c, nil
}

func parseSpec(text string) (cron.SpecSchedule, error) {
	parsed, err := cron.ParseStandard("TZ=UTC " + text)
	if err != nil {
		return cron.SpecSchedule{}, err
	}
	return *parsed.(*cron.SpecSchedule), nil
}

var cronFields = [...]struct{ name, values string }{
	{"minute", "0-59"}, {"hour", "0-23"}, {"day of month", "1-31"}, {"month", "1-12 or Jan-Dec"}, {"weekday", "0-7 or Sun-Sat"},
}

func parseFields(body span) (cron.SpecSchedule, error) {
	var fields []span
	var words []string
	for rest := body; rest.text != ""; {
		var field span
		field, rest = rest.word()
		fields, words = append(fields, field), append(words, field.text)
	}
	if len(fields) != len(cronFields) {
		return cron.SpecSchedule{}, body.fault(fmt.Sprintf("has %d fields, not 5", len(fields)), cronForm)
	}
	words[4] = foldSunday(words[4])
	spec, err := parseSpec(strings.Join(words, " "))
	if err == nil && filled(spec) {
		return spec, nil
	}
	// Robfig does not say which field is wrong, so try each alone.
	for i, field := range fields {
		alone := []string{"*", "*", "*", "*", "*"}
		alone[i] = words[i]
		if spec, err := parseSpec(strings.Join(alone, " ")); err != nil || !filled(spec) {
			return spec, field.fault(fmt.Sprintf("bad %s %q", cronFields[i].name, field.text),
				fmt.Sprintf("use %s, as a value, a list (a,b), a rising range (a-b) or a step (*/n)", cronFields[i].values))
		}
	}
	return spec, body.fault("not a cron expression", cronForm)
}

// filled is false for a field of only commas, which robfig accepts.
func filled(s cron.SpecSchedule) bool {
	return s.Minute != 0 && s.Hour != 0 && s.Dom != 0 && s.Month != 0 && s.Dow != 0
}

// foldSunday rewrites weekday 7, and ranges that end on Sunday, into the 0-6 that robfig knows.
func foldSunday(field string) string {
	items := strings.Split(field, ",")
	for i, item := range items {
		days, stepText, stepped := strings.Cut(item, "/")
		low, high, ranged := strings.Cut(days, "-")
		step, err := strconv.Atoi(stepText)
		if !stepped {
			step, err = 1, nil
		}
		start, named := weekday(low)
		if n, err := strconv.Atoi(low); err == nil {
			start, named = n, n >= 0 && n <= 7
		}
		switch {
		case err != nil || step < 1 || !named:
		case start == 7 && (!ranged || high == "7"):
			items[i] = "0"
		case high == "7" || start > 0 && strings.EqualFold(high, "sun"):
			items[i] = fmt.Sprintf("%d-6/%d", start, step)
			if (7-start)%step == 0 {
				items[i] += ",0"
			}
		}
	}
	return strings.Join(items, ",")
}

// String is the expression as written.
func (c *Cron) String() string { return c.text }

// Location is the schedule's zone: time.Local when it names none.
func (c *Cron) Location() *time.Location { return c.zone }

// Every is the interval of an @every schedule, and otherwise 0.
func (c *Cron) Every() time.Duration { return c.every }

// Fields is zero for an @every schedule.
func (c *Cron) Fields() Fields {
	s := c.spec
	return Fields{
		Minute: s.Minute &^ starBit, Hour: s.Hour &^ starBit, Dom: s.Dom &^ starBit, Month: s.Month &^ starBit, Dow: s.Dow &^ starBit,
		DomStar: s.Dom&starBit != 0, DowStar: s.Dow&starBit != 0,
	}
}

// RealTime reports whether the schedule follows real time across a DST change: @every, and any that covers all 24 hours.
func (c *Cron) RealTime() bool { return c.every > 0 || c.spec.Hour&allHours == allHours }

// Next is the first firing later than after. Unless the schedule follows real time, each wall time fires
// once: a skipped 02:30 at 03:30, and a repeated one at its first occurrence.
func (c *Cron) Next(after time.Time) time.Time {
	switch {
	case c.every > 0:
		return after.Add(c.every)
	case c.RealTime():
		return c.nextReal(after).In(after.Location())
	}
	// Just after a gap, wall times inside it are still to come, and may sort after those that follow it.
	from := wallClock(after, c.zone)
	if earlier := wallClock(after.Add(-24*time.Hour), c.zone).Add(24 * time.Hour); earlier.Before(from) {
		from = earlier
	}
	var best time.Time
	for wall := c.nextWall(from); !wall.IsZero(); wall = c.nextWall(wall) {
		if !best.IsZero() && !wall.Before(wallClock(best, c.zone)) {
			break
		}
		if at := instant(wall, c.zone); at.After(after) && (best.IsZero() || at.Before(best)) {
			best = at
		}
	}
	return best.In(after.Location())
}

// nextReal looks through one stretch of constant UTC offset at a time.
func (c *Cron) nextReal(after time.Time) time.Time {
	for start := after; ; {
		offset := wallClock(start, c.zone).Sub(start)
		at := c.nextWall(after.UTC().Add(offset)).Add(-offset)
		end := nextShift(start, c.zone)
		if end.IsZero() || at.Before(end) {
			return at
		}
		start, after = end, end.Add(-time.Second)
	}
}

// nextWall looks twice, as robfig gives up after five years and leap days can be eight apart.
func (c *Cron) nextWall(wall time.Time) time.Time {
	if next := c.spec.Next(wall); !next.IsZero() {
		return next
	}
	return c.spec.Next(wall.AddDate(4, 0, 0))
}

// MarshalText stores the expression.
func (c *Cron) MarshalText() ([]byte, error) { return []byte(c.text), nil }

// UnmarshalText parses the expression.
func (c *Cron) UnmarshalText(text []byte) error {
	parsed, err := ParseCron(string(text))
	if err == nil {
		*c = *parsed
	}
	return err
}

// Equal compares the expressions as written. Either may be nil.
func (c *Cron) Equal(other *Cron) bool {
	return c == other || c != nil && other != nil && c.text == other.text
}
