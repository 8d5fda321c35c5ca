package reconcile

import (
	"strconv"
	"time"

	"harness/internal/schedule"
)

const (
	// onTime is how late a window may be seen and still fire.
	onTime = time.Minute
	// maxCounted bounds the work of counting missed windows: two years of every minute.
	maxCounted = 1 << 20
)

// span is a stretch of consecutive schedule windows.
type span struct {
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	Count int       `json:"count,omitempty"`
}

// fields is the span as the spool keeps it beside a queued firing.
func (s span) fields() map[string]string {
	return map[string]string{"first": s.First.Format(time.RFC3339), "last": s.Last.Format(time.RFC3339), "count": strconv.Itoa(s.Count)}
}

// spanOf reads fields. What is missing is zero.
func spanOf(fields map[string]string) (s span) {
	s.First, _ = time.Parse(time.RFC3339, fields["first"])
	s.Last, _ = time.Parse(time.RFC3339, fields["last"])
	s.Count, _ = strconv.Atoi(fields["count"])
	return s
}

// dueWindows splits the windows after mark, up to now, into those seen too late and the newest, if it is on time.
// Older windows that are still within the minute count as late: one firing stands for them all.
func dueWindows(cron *schedule.Cron, mark, now time.Time) (late span, current time.Time) {
	all := span{First: cron.Next(mark)}
	if all.First.IsZero() || all.First.After(now) {
		return span{}, time.Time{}
	}
	var previous time.Time
	if every := cron.Every(); every > 0 {
		all.Count = int(now.Sub(mark) / every)
		all.Last = mark.Add(time.Duration(all.Count) * every)
		previous = all.Last.Add(-every)
	} else {
		for next := all.First; !next.IsZero() && !next.After(now); next = cron.Next(next) {
			previous, all.Last = all.Last, next
			if all.Count++; all.Count == maxCounted {
				next = latest(next, now.AddDate(0, 0, -1))
			}
		}
	}
	switch {
	case now.Sub(all.Last) > onTime:
		return all, time.Time{}
	case all.Count == 1:
		return span{}, all.Last
	}
	return span{First: all.First, Last: previous, Count: all.Count - 1}, all.Last
}
