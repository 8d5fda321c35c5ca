package agent

import (
	"regexp"
	"slices"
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

var unknownSession = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)no (conversation|saved session|session|rollout|previous sessions?) found|session (\S+ )?not found|invalid session identifier|unknown flag: --session`)
})

// quotaWindow is how long a quota error counts toward Limit.Count.
const quotaWindow = 10 * time.Minute

func (r *reader) fail(f failure) {
	if r.src.UsageOnly {
		return
	}
	class, rule := f.classify()
	if r.Facts.Usage.Errors == nil {
		r.Facts.Usage.Errors = map[string]int{}
	}
	r.Facts.Usage.Errors[string(class)]++
	summary := r.line(f.text)
	r.emit(Event{Kind: KindMark, Action: ActionError, Error: true, Class: class, Summary: summary, Excerpt: summary, Text: r.clean(f.text, maxOutputBytes)})
	if class == ErrorQuota {
		r.QuotaErrors = slices.DeleteFunc(r.QuotaErrors, func(at time.Time) bool { return r.at.Sub(at) > quotaWindow })
		r.QuotaErrors = keepLast(append(r.QuotaErrors, r.at), maxListed)
		r.Facts.Limit = &Limit{At: r.at, Until: f.until(r.at.In(r.rules.zone)), Rule: rule, Since: r.QuotaErrors[0], Count: len(r.QuotaErrors)}
	}
	if f.retry {
		return
	}
	if class != ErrorQuota && r.LastFailure != ErrorQuota {
		r.Facts.Limit = nil // a retry got past the limit, and failed for another reason
	}
	r.LastFailure, r.LastError = class, r.clean(f.text, maxOutputBytes)
	r.Facts.LoginExpired = r.Facts.LoginExpired || class == ErrorAuth
	if class != ErrorContext {
		r.Facts.ContextFailures, r.Facts.ContextSince = 0, time.Time{}
	} else if r.Facts.ContextFailures++; r.Facts.ContextFailures == 1 {
		r.Facts.ContextSince = r.at
	}
}
