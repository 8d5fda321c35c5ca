package reconcile

import (
	"slices"
	"time"
)

const (
	flapWindow  = 10 * time.Second // this many exits in this time is a crash loop, and staying up this long ends one
	flapExits   = 3
	maxBackoff  = 30 * time.Second
	healthyLife = 5 * time.Minute // a run this long ends a failure streak
)

// crashes is a harness's recent history of exits that nobody asked for.
type crashes struct {
	Recent  []time.Time `json:"recent,omitempty"`
	Backoff int         `json:"backoff,omitempty"` // attempts since the crash loop began
	Streak  int         `json:"streak,omitempty"`  // failures in a row
}

func (c crashes) flapping() bool { return c.Backoff > 0 }

// after returns the history with one more exit.
func (c crashes) after(started, ended time.Time, failed bool) crashes {
	lived := ended.Sub(started)
	if lived > flapWindow {
		c = c.calmed()
	}
	c.Recent = append(slices.DeleteFunc(slices.Clone(c.Recent), func(at time.Time) bool {
		return ended.Sub(at).Abs() > flapWindow
	}), ended)
	if c.flapping() || len(c.Recent) >= flapExits {
		c.Backoff++
	}
	if !failed || lived > healthyLife {
		c.Streak = 0
	}
	if failed {
		c.Streak++
	}
	return c
}

// calmed ends a crash loop. The failure streak goes on, however slowly failures come.
func (c crashes) calmed() crashes { return crashes{Streak: c.Streak} }

// delay is the wait before the next attempt.
func (c crashes) delay(restartDelay time.Duration) time.Duration {
	if !c.flapping() {
		return restartDelay
	}
	return min(time.Second<<min(c.Backoff-1, 5), maxBackoff)
}

// exhausted reports whether to give up. No limit is 0.
func (c crashes) exhausted(maxRetries int) bool { return maxRetries > 0 && c.Streak > maxRetries }
