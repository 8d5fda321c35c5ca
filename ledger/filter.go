package ledger

import (
	"slices"
	"time"
)

// filter is a Query made ready to test against entries.
type filter struct {
	Query
	id                 int64
	gistsOnly          bool // a run that a digest has need not be read
	sinceSecond        uint32
	since, until       int64
	outcomes, triggers []uint16
}

func newFilter(q Query) filter {
	f := filter{Query: q, sinceSecond: seconds(q.Since), since: nanos(q.Since), until: nanos(q.Until)}
	for _, o := range q.Outcomes {
		f.outcomes = append(f.outcomes, tag(o))
	}
	for _, t := range q.Triggers {
		f.triggers = append(f.triggers, tag(t))
	}
	return f
}

func (f *filter) wantsIdentity(seq, id int64) bool {
	return (f.id == 0 || id == f.id) && (f.BeforeSeq <= 0 || seq < f.BeforeSeq)
}

// wantsEntry may let through what wantsRun then turns down, never the reverse.
func (f *filter) wantsEntry(e *entry) bool {
	return allows(f.outcomes, e.outcome) && allows(f.triggers, e.trigger) &&
		(f.Since.IsZero() || e.started >= f.since) && (f.Until.IsZero() || e.started <= f.until)
}

func (f *filter) wantsRun(r *Run) bool {
	return f.wantsIdentity(r.Seq, r.ID) && f.wantsKind(r.Harness, r.Outcome, r.Trigger) && f.wantsStart(r.StartedAt)
}

func (f *filter) wantsKind(harness string, outcome Outcome, trigger Trigger) bool {
	return allows(f.Harnesses, harness) && allows(f.Outcomes, outcome) && allows(f.Triggers, trigger)
}

func (f *filter) wantsStart(started time.Time) bool {
	return (f.Since.IsZero() || !started.Before(f.Since)) && (f.Until.IsZero() || started.Before(f.Until))
}

func allows[T comparable](only []T, value T) bool {
	return len(only) == 0 || slices.Contains(only, value)
}
