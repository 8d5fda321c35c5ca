// Package schedule reads cron expressions, operating hours and the start of the budget day, and answers
// questions about them in wall time.
package schedule

import (
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones resolve on hosts with no zoneinfo
	"unicode"
	"unicode/utf8"
)

// MaxLength is the longest expression, in bytes.
const MaxLength = 1024

// Error points at the fault in an expression.
type Error struct {
	Column  int // in characters, from 1
	Message string
	Hint    string
}

func (e *Error) Error() string { return fmt.Sprintf("column %d: %s", e.Column, e.Message) }

// span is a piece of an expression that remembers where it began.
type span struct {
	text   string
	column int
}

func (s span) from(offset int) span {
	return span{s.text[offset:], s.column + utf8.RuneCountInString(s.text[:offset])}
}

func (s span) trim() span {
	s = s.from(len(s.text) - len(strings.TrimLeftFunc(s.text, unicode.IsSpace)))
	s.text = strings.TrimRightFunc(s.text, unicode.IsSpace)
	return s
}

// cut splits at offset, drops skip bytes, and trims both sides.
func (s span) cut(offset, skip int) (before, after span) {
	return span{s.text[:offset], s.column}.trim(), s.from(offset + skip).trim()
}

func (s span) split(separator string) (parts []span) {
	for {
		at := strings.Index(s.text, separator)
		if at < 0 {
			return append(parts, s.trim())
		}
		var part span
		part, s = s.cut(at, len(separator))
		parts = append(parts, part)
	}
}

// word takes the first word off a trimmed span.
func (s span) word() (word, rest span) {
	if at := strings.IndexFunc(s.text, unicode.IsSpace); at >= 0 {
		return s.cut(at, 0)
	}
	return s.cut(len(s.text), 0)
}

func (s span) fault(message, hint string) error {
	return &Error{Column: s.column, Message: message, Hint: hint}
}

// zones spares a fleet from reading the same zone file once per harness.
var zones sync.Map

// splitZone takes the optional TZ= or CRON_TZ= prefix off an expression.
func splitZone(text string) (*time.Location, span, error) {
	all := span{text, 1}.trim()
	if len(text) > MaxLength {
		return nil, all, all.fault(fmt.Sprintf("longer than %d bytes", MaxLength), "shorten the expression")
	}
	first, rest := all.word()
	prefix, name, _ := strings.Cut(first.text, "=")
	if prefix != "TZ" && prefix != "CRON_TZ" {
		return time.Local, all, nil
	}
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), rest, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		return nil, all, first.from(len(first.text)-len(name)).
			fault(fmt.Sprintf("unknown time zone %q", name), "use an IANA name, such as Europe/Berlin or UTC")
	}
	zones.Store(name, zone)
	return zone, rest, nil
}

// wallClock is what the clocks of zone show at t, as a time in UTC, where no hour is skipped or repeated.
func wallClock(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instant is the DST rule: a repeated wall time is its first occurrence, and a skipped one moves on by the gap.
func instant(wall time.Time, zone *time.Location) time.Time {
	under := func(near time.Time) time.Time { return wall.Add(near.Sub(wallClock(near, zone))) }
	early, late := under(wall.Add(-24*time.Hour)), under(wall.Add(24*time.Hour))
	if !wallClock(early, zone).Equal(wall) && wallClock(late, zone).Equal(wall) {
		return late.In(zone)
	}
	return early.In(zone)
}

// nextShift is when the zone's rules next change after t, or zero.
func nextShift(t time.Time, zone *time.Location) time.Time {
	_, end := t.In(zone).ZoneBounds()
	if !end.IsZero() && !end.After(t) {
		// Past the zone's table, Go ends each year a day early in leap years.
		return t.Truncate(time.Hour).Add(time.Hour)
	}
	return end
}
