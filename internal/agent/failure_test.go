package agent

import (
	"testing"
	"time"
)

func TestClassify(t *testing.T) {
	for class, texts := range map[ErrorClass][]string{
		ErrorQuota: {
			"HTTP 429", "status code: 402", "429 {}", "RATE LIMIT reached", "rate_limit_error", "Claude AI usage limit reached",
			"daily limit", "Weekly limit", "monthly limit", "spend limit", "Too Many Requests", "quota exceeded", "budget has been exceeded",
			"insufficient_quota", "Insufficient credits", "insufficient balance", "insufficient funds", "RESOURCE_EXHAUSTED",
			"Credit balance is too low", "check your billing details", "You exceeded your current quota", "429 rate limit: prompt too long",
		},
		ErrorOverloaded: {"529 Overloaded", "API Error: 503", "overloaded_error: not a rate limit"},
		ErrorAuth:       {"API Error: 401", "OAuth token has expired", "Not logged in · Please run /login", "API key not valid", "invalid x-api-key; see billing"},
		ErrorContext:    {"prompt is too long: 250429 tokens", "context_length_exceeded", "exceeds the context window; see rate limits"},
		ErrorOther:      {"", "read 429 lines", "connection to 127.0.0.1:4290 refused", "API Error: 400 bad request", "error 402.5"},
	} {
		for _, text := range texts {
			got, _ := failure{text: text}.classify()
			equal(t, text, got, class)
		}
	}
}

func TestResetTimes(t *testing.T) {
	now := time.Date(2027, 1, 2, 15, 0, 30, 0, time.FixedZone("agent", 3600)) // 14:00:30 UTC
	for text, want := range map[string]string{
		"Claude AI usage limit reached|1798908154":                      "02 16:42:34",
		"resets 3pm (UTC)":                                              "02 15:00:00",
		"resets 3pm (America/New_York)":                                 "02 20:00:00",
		"resets 9am":                                                    "03 08:00:00",
		"resets 12am (UTC)":                                             "03 00:00:00",
		"resets 12:30pm (UTC)":                                          "03 12:30:00",
		"resets Jan 5, 3pm (UTC)":                                       "05 15:00:00",
		"try again at 4:42 PM.":                                         "02 15:42:00",
		"try again at Jan 5th, 2027 4:42 PM.":                           "05 15:42:00",
		"try again in 1h30m":                                            "02 15:30:30",
		"Try again in 2 days 3 hours 5 minutes.":                        "04 17:05:30",
		"retry after 120 seconds":                                       "02 14:02:30",
		"Retry-After: 600":                                              "02 14:10:30",
		`{"retry-after":"Sat, 02 Jan 2027 18:00:00 GMT"}`:               "02 18:00:00",
		"resets at 2027-01-03T01:02:03+01:00":                           "03 00:02:03",
		`{"resets_at":1798908154}`:                                      "02 16:42:34",
		"x-ratelimit-reset-requests: 1s x-ratelimit-reset-tokens: 6m0s": "02 14:06:30",
		`"X-RateLimit-Reset":"1798908154000"`:                           "02 16:42:34",
		`"anthropic-ratelimit-unified-reset":"1798908154"`:              "02 16:42:34",
		"try again in 30 days":                                          "10 14:00:30",
		"try again in 20s":                                              "",
		"try again in 90000ms":                                          "02 14:02:00",
		"resets 3pm":                                                    "",
		"resets 3pm (No/Where)":                                         "",
		"resets at 2026-01-01T00:00:00Z":                                "",
		"try again later":                                               "",
	} {
		got := ""
		if until := (failure{text: text}).until(now); !until.IsZero() {
			got = until.Format("02 15:04:05")
		}
		equal(t, text, got, want)
	}
}

func TestFailuresInARow(t *testing.T) {
	f := newFold("crush")
	at := func(minute time.Duration) *reader { return f.reader(&source{}, recordedAt.Add(minute*time.Minute)) }
	for _, minute := range []time.Duration{0, 6, 12, 13} {
		at(minute).fail(failure{status: 429})
	}
	equal(t, "quota errors in 10 minutes", f.state().Limit.Count, 3)
	at(14).fail(failure{text: "prompt is too long"})
	at(15).fail(failure{text: "prompt is too long"})
	equal(t, "context failures", f.state().ContextFailures, 2)
	equal(t, "since", f.state().ContextSince, recordedAt.Add(14*time.Minute))
	at(16).call("", spend{})
	equal(t, "after a success", f.state().Limit == nil && f.state().ContextFailures == 0, true)
	at(17).fail(failure{status: 429})
	equal(t, "quota errors since", f.state().Limit.Count, 1)
}

func FuzzFailure(f *testing.F) {
	for _, seed := range []string{"limit|1798908154", "resets Jan 5, 3pm (UTC)", "try again in 2 days 3 hours", "x-ratelimit-reset: 6m0s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if class, rule := (failure{text: text}).classify(); (class == ErrorOther) != (rule == "") {
			t.Errorf("class %s by rule %q", class, rule)
		}
		until := failure{text: text}.until(recordedAt)
		if wait := until.Sub(recordedAt); !until.IsZero() && (wait < minPark || wait > maxPark) {
			t.Errorf("a park of %v", wait)
		}
	})
}
