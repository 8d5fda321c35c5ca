package agent

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	minPark = time.Minute
	maxPark = 8 * 24 * time.Hour
)

// until returns when the limit lifts, or zero if the failure names no time worth waiting for.
// now must be in the agent's zone.
func (f failure) until(now time.Time) time.Time {
	at := f.resets
	if at.IsZero() {
		at = resetTime(f.evidence(), now)
	}
	if wait := at.Sub(now); wait >= minPark {
		return now.Add(min(wait, maxPark)).UTC()
	}
	return time.Time{}
}

type resetForm struct {
	pattern *regexp.Regexp
	parse   func(match []string, now time.Time) time.Time
}

var resetForms = sync.OnceValue(func() []resetForm {
	const (
		rfc3339  = `\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)`
		httpDate = `[a-z]{3}, \d\d [a-z]{3} \d{4} [\d:]{8} GMT`
		span     = `(?:\d+(?:\.\d+)? ?[a-z]*(?:,? (?:and )?)?)+`
	)
	value := func(match []string, now time.Time) time.Time { return resetValue(match[1], now) }
	return []resetForm{
		{regexp.MustCompile(`\|(\d{10,13})\b`), value},
		{regexp.MustCompile(`(?i)(?:resets?|try again)[ _]?(?:at|on)?["': ]+(` + rfc3339 + `|\d{10,13}\b)`), value},
		{regexp.MustCompile(`(?i)(?:resets?|try again)(?: at| on)? (?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?(?:at )?)?(\d\d?)(?::(\d\d) ?([ap]m)?| ?([ap]m))(?: \(([\w/+-]+)\))?`), resetClock},
		{regexp.MustCompile(`(?i)(?:try again in|retry in|resets? (?:in|after)|retry[ _-]?(?:after|delay))["': ]+(` + httpDate + `|` + span + `)`), value},
		{regexp.MustCompile(`(?i)ratelimit-[a-z-]*reset[a-z-]*["': ]+(` + rfc3339 + `|\d[\w.]*)`), value},
	}
})

// resetTime reads the first form that the text has. Where that comes several times, as headers do, the latest wins.
func resetTime(text string, now time.Time) (latest time.Time) {
	for _, form := range resetForms() {
		for _, match := range form.pattern.FindAllStringSubmatch(text, 8) {
			latest = later(latest, form.parse(match, now))
		}
		if !latest.IsZero() {
			break
		}
	}
	return latest
}

var spanPart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\d+(?:\.\d+)?) ?(ms|mil|[dhms])?`) })

// resetValue reads a date, an epoch, or a span such as "90", "6m0s" or "2 days 3 hours".
func resetValue(text string, now time.Time) time.Time {
	for _, layout := range []string{time.RFC3339, time.RFC1123} {
		if at, err := time.Parse(layout, text); err == nil {
			return at
		}
	}
	var seconds float64
	for _, part := range spanPart().FindAllStringSubmatch(strings.ToLower(text), 8) {
		amount, _ := strconv.ParseFloat(part[1], 64)
		switch part[2] {
		case "d":
			amount *= 86400
		case "h":
			amount *= 3600
		case "m":
			amount *= 60
		case "ms", "mil":
			amount /= 1000
		case "":
			if amount >= 1e9 {
				return epoch(amount)
			}
		}
		seconds += amount
	}
	return now.Add(time.Duration(min(seconds, maxPark.Seconds()) * float64(time.Second)))
}

// resetClock reads "3pm (Europe/Paris)" or "Jan 5th, 2027 4:42 PM" as its next occurrence.
func resetClock(match []string, now time.Time) time.Time {
	hour, minute := number(match[3]), number(match[4])
	switch strings.ToLower(cmp.Or(match[5], match[6])) {
	case "am":
		hour %= 12
	case "pm":
		hour = hour%12 + 12
	}
	if match[7] != "" {
		zone, err := time.LoadLocation(match[7])
		if err != nil {
			return time.Time{}
		}
		now = now.In(zone)
	}
	if month, err := time.Parse("Jan", match[1]); err == nil {
		at := time.Date(now.Year(), month.Month(), number(match[2]), hour, minute, 0, 0, now.Location())
		if at.Before(now.AddDate(0, -6, 0)) {
			return at.AddDate(1, 0, 0)
		}
		return at
	}
	at := time.Date(now.Year(), now.Month(), now.Day(), hour, minute, 0, 0, now.Location())
	// Agents leave out the seconds, so a time that has only just passed does not mean tomorrow.
	if now.Sub(at) > 2*time.Minute {
		return at.AddDate(0, 0, 1)
	}
	return at
}
