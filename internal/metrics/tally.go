package metrics

import "time"

type series struct {
	family *family
	labels [2]string
}

type histogram struct {
	buckets [len(durationBuckets)]uint64 // cumulative
	count   uint64
	sum     float64
}

// tally is a set of values that can be merged with another.
type tally struct {
	values    map[series]float64
	durations map[string]histogram // by run kind
}

func newTally() tally { return tally{map[series]float64{}, map[string]histogram{}} }

func (t tally) add(f *family, value float64, labels ...string) {
	s := series{family: f}
	copy(s.labels[:], labels)
	old, known := t.values[s]
	switch {
	case known && f.merge == highest:
		value = max(old, value)
	case known && f.merge == lowest:
		value = min(old, value)
	default:
		value += old
	}
	t.values[s] = value
}

// zeros makes a series exist for each label, so that its first increase can be seen.
func (t tally) zeros(f *family, labels ...string) {
	for _, label := range labels {
		t.add(f, 0, label)
	}
}

func (t tally) flag(f *family, on bool, labels ...string) {
	if on {
		t.add(f, 1, labels...)
	} else {
		t.add(f, 0, labels...)
	}
}

// moment leaves out a time that is not known.
func (t tally) moment(f *family, at time.Time, labels ...string) {
	if !at.IsZero() {
		t.add(f, float64(at.Unix()), labels...)
	}
}

// positive leaves out a zero.
func (t tally) positive(f *family, value float64) {
	if value > 0 {
		t.add(f, value)
	}
}

func (t tally) observeDuration(kind string, seconds float64) {
	h := t.durations[kind]
	h.count++
	h.sum += seconds
	for i, bound := range durationBuckets {
		if seconds <= bound {
			h.buckets[i]++
		}
	}
	t.durations[kind] = h
}

func (t tally) absorb(other tally) {
	for s, value := range other.values {
		t.add(s.family, value, s.labels[:]...)
	}
	for kind, from := range other.durations {
		h := t.durations[kind]
		h.count += from.count
		h.sum += from.sum
		for i, n := range from.buckets {
			h.buckets[i] += n
		}
		t.durations[kind] = h
	}
}
