package agent

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// failure is a model call that went wrong.
type failure struct {
	text   string
	detail string    // codes and headers: evidence that is not shown
	status int       // HTTP, if the agent gave it apart
	resets time.Time // likewise
	retry  bool      // the agent is about to try again by itself
}

type errorRule struct {
	class    ErrorClass
	name     string
	statuses [2]int
	pattern  *regexp.Regexp
}

// errorRules are tried in order. Overload, login and size come first: their texts often mention a limit too.
var errorRules = sync.OnceValue(func() []errorRule {
	rule := func(class ErrorClass, name, pattern string, statuses ...int) errorRule {
		r := errorRule{class: class, name: name, pattern: regexp.MustCompile(strings.ReplaceAll(pattern, " ", `[ _-]?`))}
		copy(r.statuses[:], statuses)
		return r
	}
	return []errorRule{
		rule(ErrorOverloaded, "overloaded", `overloaded|service unavailable`, 503, 529),
		rule(ErrorAuth, "login", `unauthori[sz]ed|unauthenticated|authentication (failed|error|required)|(invalid|incorrect|missing) (x-)?api key|api key (is )?(not valid|invalid|expired)|(login|token|credentials?) (has |have |is |was )?(been )?(expired|revoked)|not logged in|run /login|(log|sign) in again`, 401),
		rule(ErrorContext, "context", `context (window|length|size|limit)|(prompt|input) (is )?too long|maximum context|request too large|input token count.*exceeds`, 413),
		rule(ErrorQuota, "usage_limit", `(usage|daily|weekly|monthly|spend|spending|session|hour) limit|hit your limit`),
		rule(ErrorQuota, "credit", `insufficient (quota|credits?|balance|funds)|credit balance|billing|payment required`, 402),
		rule(ErrorQuota, "quota", `(quota|budget) (has been |is )?(exceeded|exhausted)|(exceeded|exhausted) your .{0,20}(quota|budget)|resource (has been )?exhausted`),
		rule(ErrorQuota, "rate_limit", `rate limit|too many requests`, 429),
	}
})

// A bare number is a status only where one is expected: "read 429 lines" is not.
var statusInText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|(?:http|status|code|error)["': (]{1,4}|rejected \(|": )([45]\d\d)(?:$|[^\d.,]|[.,](?:\D|$))`)
})

func (f failure) evidence() string {
	return oneLine(cut(f.text, maxOutputBytes) + " " + cut(f.detail, maxOutputBytes))
}

// classify returns the class of the failure and the name of the rule that found it.
func (f failure) classify() (ErrorClass, string) {
	text, status := strings.ToLower(f.evidence()), f.status
	if match := statusInText().FindStringSubmatch(text); status == 0 && match != nil {
		status = number(match[1])
	}
	for _, rule := range errorRules() {
		if status == 429 && rule.class != ErrorQuota {
			continue
		}
		if status != 0 && (status == rule.statuses[0] || status == rule.statuses[1]) || rule.pattern.MatchString(text) {
			return rule.class, rule.name
		}
	}
	return ErrorOther, ""
}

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

// epoch reads seconds or milliseconds since 1970.
func epoch(value float64) time.Time {
	switch {
	case !(value > 0 && value < 1e14):
		return time.Time{}
	case value < 1e11:
		value *= 1000
	}
	return time.UnixMilli(int64(math.Round(value))).UTC()
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // an absent group is 0
	return n
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

var unknownSession = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)no (conversation|saved session|session|rollout|previous sessions?) found|session (\S+ )?not found|invalid session identifier|unknown flag: --session`)
})
